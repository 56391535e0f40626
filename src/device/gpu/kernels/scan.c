// Running sums on a GPU, in the order that host/cumsum.rs defines, from operand 1 to operand 0, which may be the same.
// With running_product.c in place of running.c, the same code gives running products.
//
// Each work-item holds one run of RADIX terms in registers, and a team of `width` work-items has a span of a line.
// A line of one span takes one launch. For a longer one, PHASE_TOTALS adds up each span of RADIX runs, and
// PHASE_RESULTS takes a carry from each of CARRIES levels above those. With more than one, PHASE_LEVELS comes
// between, and turns each level but the top into running sums. A line's levels lie one after another in `totals`.
//
// If STAGED, the lines lie along memory, so the work-group moves PIECE terms of each run at a time through local
// memory. Otherwise neighbouring work-items take neighbouring lines.

#define EACH_TERM UNROLL for (i32 k = 0; k < RADIX; k++)
#define EACH_STAGED \
    UNROLL for (i32 n = 0, owner = ITEM_X / PIECE, k = ITEM_X % PIECE; n < PIECE; n++, owner += GROUP / PIECE)

KERNEL run(OPERAND_PARAMETERS, i64 lines, i64 len, i64 width, i64 spans, i64 per_line, GLOBAL running* totals) {
#if PHASE == PHASE_LEVELS
    totals += GROUP_X * per_line;
    for (i64 count = spans; count > RADIX; count = (count + RADIX - 1) / RADIX) {
        for (i64 first = ITEM_X * RADIX; first < count; first += SIZE_X * RADIX) {
            // One work-group has the whole line, so it loads many totals before it waits for any.
            running sum = NOTHING, loaded[RADIX / 2];
            NO_UNROLL for (i64 start = first; start < LESSER(first + RADIX, count); start += RADIX / 2) {
                UNROLL for (i32 k = 0; k < RADIX / 2; k++) loaded[k] = totals[LESSER(start + k, count - 1)];
                UNROLL for (i32 k = 0; k < RADIX / 2; k++) if (start + k < count) totals[start + k] = sum = plus(sum, loaded[k]);
            }
            totals[count + first / RADIX] = sum;
        }
        totals += count;
        GLOBAL_BARRIER;
    }
#else
    LOCAL running of_runs[GROUP], of_members[GROUP / RADIX];
    operands o = OPERANDS;
    i32 teams = GROUP / (i32)width, gap = STAGED ? 1 : teams, member = STAGED ? ITEM_X % (i32)width : ITEM_X / teams;
    idx number = (idx)GROUP_X * teams + (STAGED ? ITEM_X / (i32)width : ITEM_X % teams);
    idx line = STAGED ? number / (idx)spans : number % (idx)lines, span = STAGED ? number % (idx)spans : number / (idx)lines;
    idx row = line, first = (span * (idx)width + member) * RADIX;
    bool is_active = number < lines * spans;
    i32 count = is_active ? (i32)GREATER(LESSER(len - first, RADIX), 0) : 0;
    if (is_active) enter_slice(&o, &row);
    totals += line * per_line;

    ELEMENT terms[RADIX];
#if STAGED
    LOCAL ELEMENT staged[GROUP][PIECE + 1];
    LOCAL i64 sources[GROUP], targets[GROUP];
    LOCAL i32 counts[GROUP];
    counts[ITEM_X] = count;
    if (count > 0) {
        sources[ITEM_X] = &AT(o, 1, row, first) - p1;
        targets[ITEM_X] = &AT(o, 0, row, first) - p0;
    }
    UNROLL for (i32 done = 0; done < RADIX; done += PIECE) {
        BARRIER;
        EACH_STAGED terms[done + n] = done + k < counts[owner] ? p1[sources[owner] + (done + k) * o.col_stride1] : NO_TERM;
        EACH_STAGED staged[owner][k] = terms[done + n];
        BARRIER;
        UNROLL for (i32 k = 0; k < PIECE; k++) terms[done + k] = ONCE(ELEMENT, staged[ITEM_X][k]);
    }
#else
    EACH_TERM terms[k] = k < count ? AT(o, 1, row, first + k) : NO_TERM;
#endif
    running sum = NOTHING;
    EACH_TERM if (k < count) sum = plus(sum, running_of(WIDEN(terms[k])));

    // The first two carries come from the team: the earlier runs of this member of the first level, and the
    // earlier members of that level.
    running carries[2 + CARRIES];
    UNROLL for (i32 level = 0; level < 2 + CARRIES; level++) carries[level] = NOTHING;
    of_runs[ITEM_X] = sum;
    BARRIER;
    for (i32 back = member % RADIX; back > 0; back--) carries[0] = plus(carries[0], of_runs[ITEM_X - back * gap]);
#if PHASE == PHASE_TOTALS
    if (is_active && member == RADIX - 1) totals[span] = plus(carries[0], sum);
#else
#if STAGED && CARRIES == 0
    if (member % RADIX == RADIX - 1) of_members[ITEM_X / RADIX] = plus(carries[0], sum);
    BARRIER;
    for (i32 back = member / RADIX; back > 0; back--) carries[1] = plus(carries[1], of_members[ITEM_X / RADIX - back]);
#elif CARRIES > 0
    if (count > 0) {
        idx members = (idx)spans;
        UNROLL for (i32 level = 2; level < 1 + CARRIES; level++) {
            if (span % RADIX > 0) carries[level] = totals[span - 1];
            totals += members;
            members = (members + RADIX - 1) / RADIX;
            span /= RADIX;
        }
        for (i32 k = 0; k < span; k++) carries[1 + CARRIES] = plus(carries[1 + CARRIES], totals[k]);
    }
#endif

    sum = NOTHING;
    EACH_TERM {
        running result = sum = plus(sum, running_of(WIDEN(terms[k])));
        UNROLL for (i32 level = 0; level < 2 + CARRIES; level++) {
            if (level != 1 || (STAGED && CARRIES == 0)) result = plus(carries[level], result);
        }
        terms[k] = NARROW(VALUE(result));
    }
#if STAGED
    UNROLL for (i32 done = 0; done < RADIX; done += PIECE) {
        if (done > 0) BARRIER;
        UNROLL for (i32 k = 0; k < PIECE; k++) staged[ITEM_X][k] = terms[done + k];
        BARRIER;
        EACH_STAGED if (done + k < counts[owner]) p0[targets[owner] + (done + k) * o.col_stride0] = staged[owner][k];
    }
#else
    EACH_TERM if (k < count) AT(o, 0, row, first + k) = terms[k];
#endif
#endif
#endif
}
