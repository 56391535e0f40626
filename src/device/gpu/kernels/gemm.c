// A matrix product on a GPU. A work-group of 16×16 computes a tile of the result, and each work-item keeps
// DOWN×ACROSS sums in registers. The hook `store` is the epilogue.
//
// Both factors pass through local memory, STEP terms at a time. The next step's elements are fetched into
// registers while this one's are multiplied. If DEEP, each block of 1,024 terms has sums of its own, as one long
// sum would drift.

#define HEIGHT (16 * DOWN)
#define WIDTH (16 * ACROSS)

// A work-item fetches EACH elements of a factor in a step. Number `n` is at AT_DEPTH and AT_SIDE in a tile of that
// `size`, so that neighbours read along the depth if that `is_dense`, and else along the side.
#define EACH(size) ((size) * STEP / 256)
#define AT_DEPTH(is_dense, size, n) ((is_dense) ? item % STEP : item / (size) * EACH(size) + (n))
#define AT_SIDE(is_dense, size, n) ((is_dense) ? item / STEP + (n) * (256 / STEP) : item % (size))

// A work-item's rows come in fours, which it reads from local memory at once. Its columns are 16 apart, so that
// neighbours store neighbours.
#define OWN_ROW(i) ((i) / 4 * 64 + ITEM_Y * 4 + (i) % 4)
#define OWN_COL(j) ((j) * 16 + ITEM_X)
#define EACH_SUM UNROLL for (i32 i = 0; i < DOWN; i++) UNROLL for (i32 j = 0; j < ACROSS; j++)

KERNEL_WITH_REGISTERS(REGISTERS) run(OPERAND_PARAMETERS, i64 all_rows, i64 all_cols, i64 all_depth FACTOR_PARAMETERS) {
    LOCAL WIDE ALIGNED(16) left[STEP][HEIGHT + 4];
    LOCAL WIDE ALIGNED(16) right[STEP][WIDTH + 4];
    operands o = OPERANDS;
    factors f = FACTORS;
    idx rows = (idx)all_rows, cols = (idx)all_cols, depth = (idx)all_depth, block = (idx)GROUP_X;
    enter_slice(&o, &block);
    idx blocks = (cols + WIDTH - 1) / WIDTH, top = block / blocks * HEIGHT, side = block % blocks * WIDTH;
    i32 item = ITEM_Y * 16 + ITEM_X;
    bool is_left_dense = LEFT_WINDOWS || LEFT_COL_STRIDE(o) == 1, is_right_dense = !IM2COL && !QUANTIZED && RIGHT_COL_STRIDE(o) != 1;
#if IM2COL
    cursor at;
    seek_column(f, &at, LESSER(side + item % WIDTH, cols - 1));
#elif LEFT_WINDOWS
    idx channels = depth / (f.down.taps * f.across.taps);
    corner windows[EACH(HEIGHT)];
    UNROLL for (i32 n = 0; n < EACH(HEIGHT); n++) seek_corner(f, &windows[n], LESSER(top + AT_SIDE(true, HEIGHT, n), rows - 1));
#endif

    WIDE zero = FROM_F32(0.0f), sums[DOWN][ACROSS], next_left[EACH(HEIGHT)], next_right[EACH(WIDTH)];
    EACH_SUM sums[i][j] = zero;
#if DEEP
    WIDE totals[DOWN][ACROSS];
    EACH_SUM totals[i][j] = zero;
#endif
    // The first turn only fetches.
    NO_UNROLL for (idx first = 0; first < depth + STEP; first += STEP) {
#if LEFT_WINDOWS
        term at;
        seek_term(f, &at, channels, LESSER(first + AT_DEPTH(true, HEIGHT, 0), depth - 1));
#endif
        UNROLL for (i32 n = 0; n < EACH(HEIGHT); n++) {
            idx k = first + AT_DEPTH(is_left_dense, HEIGHT, n), row = top + AT_SIDE(is_left_dense, HEIGHT, n);
            next_left[n] = zero;
#if LEFT_WINDOWS
            idx pixel = pixel_of(f, &windows[n], &at);
            if (row < rows && k < depth && pixel >= 0) next_left[n] = LEFT(o, pixel, at.channel);
#else
            if (row < rows && k < depth) next_left[n] = LEFT(o, row, k);
#endif
        }
#if IM2COL
        seek_tap(f, &at, first + AT_DEPTH(false, WIDTH, 0));
#endif
#if QUANTIZED
        UNROLL for (i32 n = 0; n < EACH(WIDTH); n += 4) {
            idx k = LESSER(first + AT_DEPTH(false, WIDTH, n), depth - 4), col = LESSER(side + item % WIDTH, cols - 1);
            four_weights(next_right + n, RIGHT_START(o), depth, k, col);
        }
#else
        UNROLL for (i32 n = 0; n < EACH(WIDTH); n++) {
            idx k = first + AT_DEPTH(is_right_dense, WIDTH, n), col = side + AT_SIDE(is_right_dense, WIDTH, n);
            next_right[n] = zero;
#if IM2COL
            if (col < cols && k < depth) next_right[n] = next_tap(&o, f, &at);
#else
            if (col < cols && k < depth) next_right[n] = RIGHT(o, k, col);
#endif
        }
#endif
        if (first > 0) {
            _Pragma("unroll 2") for (i32 k = 0; k < STEP; k++) {
                WIDE a[DOWN], b[ACROSS];
                UNROLL for (i32 i = 0; i < DOWN; i++) a[i] = left[k][OWN_ROW(i)];
                UNROLL for (i32 j = 0; j < ACROSS; j++) b[j] = right[k][OWN_COL(j)];
                EACH_SUM sums[i][j] = MULTIPLY_ADD(a[i], b[j], sums[i][j]);
            }
        }
#if DEEP
        if (first % 1024 == 0 || first >= depth) {
            EACH_SUM {
                totals[i][j] = ADD(totals[i][j], sums[i][j]);
                sums[i][j] = first >= depth ? totals[i][j] : zero;
            }
        }
#endif
        BARRIER;
        UNROLL for (i32 n = 0; n < EACH(HEIGHT); n++) {
            left[AT_DEPTH(is_left_dense, HEIGHT, n)][AT_SIDE(is_left_dense, HEIGHT, n)] = next_left[n];
        }
        UNROLL for (i32 n = 0; n < EACH(WIDTH); n++) {
            right[AT_DEPTH(is_right_dense, WIDTH, n)][AT_SIDE(is_right_dense, WIDTH, n)] = next_right[n];
        }
        BARRIER;
    }

    // The sums move up a row each turn, so that they stay in registers and the epilogue is not copied for each.
    NO_UNROLL for (i32 turn = 0; turn < DOWN; turn++) {
        idx row = top + OWN_ROW(turn);
        UNROLL for (i32 j = 0; j < ACROSS; j++) {
            if (row < rows && side + OWN_COL(j) < cols) store(&o, row, side + OWN_COL(j), sums[0][j]);
        }
        EACH_SUM if (i + 1 < DOWN) sums[i][j] = sums[i + 1][j];
    }
}
