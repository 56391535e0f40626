// Reads the factors of a product. LEFT and RIGHT give their elements, which are widened on the way.
//
// A QUANTIZED right factor is read by quantized.c instead.
//
// With IM2COL the right factor is the windows of the dense images that start there: a row for each channel and
// tap, and a column for each output.

#if IM2COL
typedef struct { axis down, across; } factors;
#define FACTOR_PARAMETERS , AXIS_PARAMETERS(y), AXIS_PARAMETERS(x)
#define FACTORS {AXIS(y), AXIS(x)}

// Where a column's window starts, and which tap of it is next.
typedef struct { idx top, left, channel, tap_down, tap_across; } cursor;

FN void seek_column(factors f, cursor* at, idx col) {
    idx row = col / f.across.count;
    at->top = position(f.down, row, 0);
    at->left = position(f.across, col - row * f.across.count, 0);
}

FN void seek_tap(factors f, cursor* at, idx k) {
    idx line = k / f.across.taps;
    at->channel = line / f.down.taps;
    at->tap_down = line - at->channel * f.down.taps;
    at->tap_across = k - line * f.across.taps;
}

// Reads the next tap and steps on, with no division.
HOOK WIDE next_tap(const operands* o, factors f, cursor* at) {
    idx y = at->top + at->tap_down * f.down.dilation, x = at->left + at->tap_across * f.across.dilation;
    WIDE pixel = FROM_F32(0.0f);
    if (is_inside(f.down, y) && is_inside(f.across, x)) {
        pixel = WIDEN_RIGHT(RIGHT_START(*o)[(at->channel * f.down.len + y) * f.across.len + x]);
    }
    if (++at->tap_across == f.across.taps) {
        at->tap_across = 0;
        if (++at->tap_down == f.down.taps) {
            at->tap_down = 0;
            at->channel++;
        }
    }
    return pixel;
}
#else
typedef i32 factors;
#define FACTOR_PARAMETERS
#define FACTORS 0
#endif

#define LEFT_AT(o, row, k) (LEFT_START(o) + ((row) * LEFT_ROW_STRIDE(o) + (k) * LEFT_COL_STRIDE(o)))
#define RIGHT_AT(o, k, col) (RIGHT_START(o) + ((k) * RIGHT_ROW_STRIDE(o) + (col) * RIGHT_COL_STRIDE(o)))
#define LEFT(o, row, k) WIDEN(*LEFT_AT(o, row, k))
#define RIGHT(o, k, col) WIDEN_RIGHT(*RIGHT_AT(o, k, col))
