// Reads the factors of a product. LEFT and RIGHT give their elements, which are widened on the way.
//
// A QUANTIZED right factor is read by quantized.c instead.
//
// With IM2COL the right factor is the windows of the dense images that start there: a row for each channel and
// tap, and a column for each output.
//
// With LEFT_WINDOWS the left operand has a row for each pixel, and a column for each channel. The left factor is its
// windows: a row for each output, and a column for each tap and channel.

#if IM2COL || LEFT_WINDOWS
typedef struct { axis down, across; } factors;
#define FACTOR_PARAMETERS , AXIS_PARAMETERS(y), AXIS_PARAMETERS(x)
#define FACTORS {AXIS(y), AXIS(x)}
#else
typedef i32 factors;
#define FACTOR_PARAMETERS
#define FACTORS 0
#endif

#if IM2COL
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
#elif LEFT_WINDOWS
// Where a row's window starts, and where a column lies in any window.
typedef struct { idx image, top, left; } corner;
typedef struct { idx down, across, channel; } term;

FN void seek_corner(factors f, corner* at, idx row) {
    idx line = row / f.across.count, image = line / f.down.count;
    at->image = image * f.down.len * f.across.len;
    at->top = position(f.down, line - image * f.down.count, 0);
    at->left = position(f.across, row - line * f.across.count, 0);
}

FN void seek_term(factors f, term* at, idx channels, idx k) {
    idx tap = k / channels, line = tap / f.across.taps;
    at->down = line * f.down.dilation;
    at->across = (tap - line * f.across.taps) * f.across.dilation;
    at->channel = k - tap * channels;
}

// The pixel that has a term of a window, or -1 if that term is padding.
FN idx pixel_of(factors f, const corner* window, const term* at) {
    idx y = window->top + at->down, x = window->left + at->across;
    return is_inside(f.down, y) && is_inside(f.across, x) ? window->image + y * f.across.len + x : -1;
}
#endif

#define LEFT_AT(o, row, k) (LEFT_START(o) + ((row) * LEFT_ROW_STRIDE(o) + (k) * LEFT_COL_STRIDE(o)))
#define RIGHT_AT(o, k, col) (RIGHT_START(o) + ((k) * RIGHT_ROW_STRIDE(o) + (col) * RIGHT_COL_STRIDE(o)))
#define LEFT(o, row, k) WIDEN(*LEFT_AT(o, row, k))
#define RIGHT(o, k, col) WIDEN_RIGHT(*RIGHT_AT(o, k, col))
