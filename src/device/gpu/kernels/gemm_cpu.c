// A matrix product on a processor. Each work-item computes HEIGHT rows of LANES columns of the result.
//
// It copies a narrow panel of the right factor, and uses that for ROWS rows at a time, whose sums stay in
// registers. The hook `store` is the epilogue.

#define DEPTH 256

KERNEL run(OPERAND_PARAMETERS, i64 rows, i64 cols, i64 depth FACTOR_PARAMETERS) {
    operands o = OPERANDS;
    factors f = FACTORS;
    idx block = GROUP_X;
    if (!enter_slice(&o, &block)) return;
    idx blocks = (cols + LANES - 1) / LANES, top = block / blocks * HEIGHT, side = block % blocks * LANES;
    i32 tall = (i32)LESSER(rows - top, HEIGHT), broad = (i32)LESSER(cols - side, LANES);

    union { VECTOR vectors[HEIGHT]; WIDE each[HEIGHT][LANES]; } totals;
    union { VECTOR vectors[DEPTH]; WIDE each[DEPTH][LANES]; } panel;
    for (i32 i = 0; i < HEIGHT && i < tall + ROWS; i++) totals.vectors[i] = vector_zero();
    for (idx first = 0; first < depth; first += DEPTH) {
        i32 deep = (i32)LESSER(depth - first, DEPTH);
#if IM2COL
        for (i32 j = 0; j < LANES; j++) {
            cursor at;
            seek_column(f, &at, LESSER(side + j, cols - 1));
            seek_tap(f, &at, first);
            for (i32 k = 0; k < deep; k++) panel.each[k][j] = next_tap(&o, f, &at);
        }
#elif QUANTIZED
        for (i32 k = 0; k < deep; k += 4) {
            for (i32 j = 0; j < LANES; j++) {
                f32 quad[4];
                four_weights(quad, RIGHT_START(o), depth, first + k, side + j);
                UNROLL for (i32 n = 0; n < 4; n++) panel.each[k + n][j] = quad[n];
            }
        }
#else
        if (broad == LANES && RIGHT_COL_STRIDE(o) == 1) {
            for (i32 k = 0; k < deep; k++) {
                for (i32 j = 0; j < LANES; j++) panel.each[k][j] = WIDEN_RIGHT(RIGHT_AT(o, first + k, side)[j]);
            }
        } else {
            for (i32 k = 0; k < deep; k++) {
                for (i32 j = 0; j < LANES; j++) panel.each[k][j] = j < broad ? RIGHT(o, first + k, side + j) : FROM_F32(0.0f);
            }
        }
#endif
        for (i32 i = 0; i < tall; i += ROWS) {
            VECTOR sums[ROWS];
            idx row[ROWS];
            UNROLL for (i32 r = 0; r < ROWS; r++) {
                sums[r] = vector_zero();
                row[r] = LESSER(top + i + r, rows - 1);
            }
#if LEFT_WINDOWS
            WIDE terms[ROWS][DEPTH];
            corner windows[ROWS];
            idx channels = depth / (f.down.taps * f.across.taps);
            UNROLL for (i32 r = 0; r < ROWS; r++) seek_corner(f, &windows[r], row[r]);
            for (i32 k = 0, len; k < deep; k += len) {
                term at;
                seek_term(f, &at, channels, first + k);
                len = (i32)LESSER(channels - at.channel, deep - k);
                for (i32 r = 0; r < ROWS; r++) {
                    idx pixel = pixel_of(f, &windows[r], &at);
                    if (pixel < 0) for (i32 n = 0; n < len; n++) terms[r][k + n] = FROM_F32(0.0f);
                    else for (i32 n = 0; n < len; n++) terms[r][k + n] = LEFT(o, pixel, at.channel + n);
                }
            }
#define TERM(r, k) terms[r][k]
#else
#define TERM(r, k) LEFT(o, row[r], first + (k))
#endif
            for (i32 k = 0; k < deep; k++) {
                VECTOR right = panel.vectors[k];
                UNROLL for (i32 r = 0; r < ROWS; r++) sums[r] = vector_multiply_add(TERM(r, k), right, sums[r]);
            }
            UNROLL for (i32 r = 0; r < ROWS; r++) totals.vectors[i + r] = vector_add(totals.vectors[i + r], sums[r]);
        }
    }
    for (i32 i = 0; i < tall; i++) {
        for (i32 j = 0; j < broad; j++) store(&o, top + i, side + j, totals.each[i][j]);
    }
}
