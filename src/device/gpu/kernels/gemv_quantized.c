// The product of a few rows, at most ROWS, and quantised weights on a GPU. A work-group takes one panel. Neighbouring
// work-items take neighbouring columns, and SHARERS of them share the blocks of each column. Each block is read once,
// into registers. The hook `store` is the epilogue.

#define SHARERS (GROUP / PANEL)
#define EACH_ROW UNROLL for (i32 i = 0; i < ROWS; i++)

// Adds the products of a block that starts at row `first`.
HOOK void add_block(f32* totals, const operands* o, idx rows, idx first, const quantized_block* b) {
    f32 sums[ROWS];
    EACH_ROW sums[i] = 0.0f;
    UNROLL for (i32 group = 0; group < BLOCK_LEN / 32; group++) {
        scaling s;
        UNROLL for (i32 quad = 0; quad < 8; quad++) {
            if (quad % 4 == 0) find_scaling(&s, b, group, quad);
            u32 bytes = quad_of(b, group, quad);
            EACH_ROW UNROLL for (i32 byte = 0; byte < 4; byte += LANES) {
                left_vector terms = load_left_vector(LEFT_AT(*o, LESSER(i, rows - 1), first + 32 * group + 4 * quad + byte));
                UNROLL for (i32 lane = 0; lane < LANES; lane++) {
                    sums[i] = MULTIPLY_ADD(WIDEN(terms.each[lane]), weight_of(&s, bytes, byte + lane), sums[i]);
                }
            }
        }
    }
    EACH_ROW totals[i] += sums[i];
}

KERNEL_WITH_REGISTERS(BLOCK_LEN > 32 ? 256 : 128) run(OPERAND_PARAMETERS, i64 all_rows, i64 all_cols, i64 all_depth) {
    LOCAL f32 partials[ROWS * PANEL][SHARERS + 1];
    operands o = OPERANDS;
    idx rows = (idx)all_rows, cols = (idx)all_cols, blocks = (idx)all_depth / BLOCK_LEN, side = (idx)GROUP_X * PANEL;
    i32 lane = ITEM_X % PANEL, sharer = ITEM_X / PANEL;

    f32 totals[ROWS];
    EACH_ROW totals[i] = 0.0f;
    NO_UNROLL for (idx number = sharer; number < blocks; number += IN_FLIGHT * SHARERS) {
        quantized_block held[IN_FLIGHT];
        UNROLL for (i32 n = 0; n < IN_FLIGHT; n++) {
            if (number + n * SHARERS < blocks) find_block(&held[n], RIGHT_START(o), blocks, number + n * SHARERS, side + lane);
        }
        UNROLL for (i32 n = 0; n < IN_FLIGHT; n++) {
            if (number + n * SHARERS < blocks) add_block(totals, &o, rows, (number + n * SHARERS) * BLOCK_LEN, &held[n]);
        }
    }

    EACH_ROW partials[i * PANEL + lane][sharer] = totals[i];
    BARRIER;
    if (sharer < rows && side + lane < cols) {
        f32 total = partials[ITEM_X][0];
        for (i32 other = 1; other < SHARERS; other++) total += partials[ITEM_X][other];
        store(&o, sharer, side + lane, total);
    }
}
