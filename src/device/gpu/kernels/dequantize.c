// Writes columns of a quantised factor (operand 1) to the rows of a target (operand 0). With INDEXED, operand 2 says
// which columns. A work-item takes EACH weights of one column, and its neighbours take the same ones of the next columns.

KERNEL run(OPERAND_PARAMETERS, i64 all_count, i64 all_depth) {
    operands o = OPERANDS;
    idx count = (idx)all_count, depth = (idx)all_depth, item = (idx)(GROUP_X * SIZE_X + ITEM_X);
    idx parts = depth / EACH, row = item / PANEL / parts * PANEL + item % PANEL, first = item / PANEL % parts * EACH;
    if (row >= count) return;
#if INDEXED
    idx col = (idx)AT(o, 2, row, 0);
#else
    idx col = row;
#endif
    UNROLL for (i32 n = 0; n < EACH; n += 4) {
        f32 weights[4];
        four_weights(weights, o.p1, depth, first + n, col);
        UNROLL for (i32 k = 0; k < 4; k++) AT(o, 0, row, first + n + k) = weights[k];
    }
}
