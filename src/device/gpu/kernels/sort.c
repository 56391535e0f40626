// A stable radix sort of each row on a GPU. A work-group ranks a tile of TILE elements at a time in local memory.
//
// PHASE_WHOLE sorts a row that fits one tile. A longer row takes three launches for each digit of 8 bits, in which
// `groups` work-groups each have a span of the row. PHASE_COUNT counts the digits of each span. PHASE_SUM replaces
// each count by that of the earlier spans, and adds the row's totals as one more span. PHASE_MOVE sorts each tile
// by the digit, so that equal digits are written side by side.
//
// With HAS_PLACES it also moves each element's column, which is in `origins` unless the element is still there.

#define DIGITS 256
#define TILE (GROUP * EACH)
#define KEY(bits) (rank(bits) ^ (key)flip)
#define DIGIT(bits) (i32)(KEY(bits) >> shift & (DIGITS - 1))
#define EACH_OWN UNROLL for (i32 n = 0, at = ITEM_X * EACH; n < EACH; n++, at++)
#define EACH_ACROSS UNROLL for (i32 n = 0, at = ITEM_X; n < EACH; n++, at += GROUP)

typedef struct {
    word elements[TILE];
    idx origins[HAS_PLACES ? TILE : 1];
    u16 order[TILE];  // The number of the element that comes at each position.
    u16 counts[16 * GROUP];
    scan_scratch for_scan;
} tile;

HOOK void load_tile(IN_LOCAL tile* t, const GLOBAL word* from, const GLOBAL u64* origins, bool has_moved, idx start, i32 count) {
    EACH_ACROSS {
        t->order[at] = (u16)at;
        if (at < count) t->elements[at] = from[start + at];
        if (at < count && HAS_PLACES) t->origins[at] = has_moved ? (idx)origins[start + at] : start + at;
    }
    BARRIER;
}

// Sorts the order by four bits. Each work-item counts the digits of its own positions, and the running sums of all
// counts, digit by digit, are the new positions. Positions past the end keep the greatest digit.
HOOK void sort_by_nibble(IN_LOCAL tile* t, i32 count, i32 shift, i64 flip) {
    i32 numbers[EACH], counters[EACH], earlier[EACH];
    UNROLL for (i32 digit = 0; digit < 16; digit++) t->counts[digit * GROUP + ITEM_X] = 0;
    EACH_OWN {
        numbers[n] = ONCE(u16, t->order[at]);
        counters[n] = (at < count ? DIGIT(t->elements[numbers[n]]) & 15 : 15) * GROUP + ITEM_X;
        earlier[n] = ONCE(u16, t->counts[counters[n]])++;
    }
    BARRIER;
    u32 own[16], sum = 0, total;
    UNROLL for (i32 k = 0; k < 16; k++) sum += own[k] = ONCE(u16, t->counts[16 * ITEM_X + k]);
    sum = sum_before(sum, &total, &t->for_scan);
    UNROLL for (i32 k = 0; k < 16; k++) {
        t->counts[16 * ITEM_X + k] = (u16)sum;
        sum += own[k];
    }
    BARRIER;
    EACH_OWN t->order[t->counts[counters[n]] + earlier[n]] = (u16)numbers[n];
    BARRIER;
}

KERNEL run(i64 len, i64 groups, i64 span, i64 all_shift, i64 flip, i64 first, i64 kept, i64 gives_values, i64 has_moved,
           DENSE(word, values), DENSE(u64, places), DENSE(u32, counts), DENSE(word, from), DENSE(u64, origins)) {
#if PHASE == PHASE_SUM
    // A work-group has 32 digits of a row, and cuts the spans into 8 shares.
    LOCAL u32 of_shares[8][32];
    i32 share = ITEM_X / 32, each = ((i32)groups + 7) / 8, last = LESSER((share + 1) * each, (i32)groups);
    counts += counts_at + GROUP_X / 8 * (groups + 1) * DIGITS + GROUP_X % 8 * 32 + ITEM_X % 32;
    u32 sum = 0;
    for (i32 k = share * each; k < last; k++) sum += counts[k * DIGITS];
    of_shares[share][ITEM_X % 32] = sum;
    BARRIER;
    sum = 0;
    for (i32 other = 0; other < share; other++) sum += of_shares[other][ITEM_X % 32];
    for (i32 k = share * each; k < last; k++) {
        u32 own = counts[k * DIGITS];
        counts[k * DIGITS] = sum;
        sum += own;
    }
    if (share == 7) counts[groups * DIGITS] = sum;
#else
    i32 shift = (i32)all_shift;
    idx row = (idx)GROUP_X / (idx)groups, own = (idx)GROUP_X - row * (idx)groups, end = (idx)LESSER((own + 1) * span, len);
    from += from_at + row * len;
    origins += origins_at + row * len;
    values += values_at + row * kept;
    places += places_at + row * kept;
    counts += counts_at + row * (groups + 1) * DIGITS + ITEM_X;
#endif

#if PHASE == PHASE_COUNT
    LOCAL u32 found[DIGITS];
    found[ITEM_X] = 0;
    BARRIER;
    for (idx start = own * (idx)span; start < end; start += TILE) {
        word elements[EACH];
        EACH_ACROSS elements[n] = start + at < end ? from[start + at] : 0;
        EACH_ACROSS if (start + at < end) ATOMIC_ADD(found + DIGIT(elements[n]), 1u);
    }
    BARRIER;
    counts[own * DIGITS] = found[ITEM_X];
#elif PHASE == PHASE_WHOLE
    LOCAL tile t;
    load_tile(&t, from, origins, has_moved, 0, (i32)len);
    NO_UNROLL for (; shift < 8 * (i32)sizeof(word); shift += 4) sort_by_nibble(&t, (i32)len, shift, flip);
    for (i32 at = ITEM_X; at < kept; at += GROUP) {
        if (gives_values) values[at] = t.elements[t.order[first + at]];
        if (HAS_PLACES) places[at] = (u64)t.origins[t.order[first + at]];
    }
#elif PHASE == PHASE_MOVE
    LOCAL tile t;
    // For each digit, where its next element goes, less the position of its first one in the sorted tile.
    LOCAL u32 targets[DIGITS];
    u32 total;
    targets[ITEM_X] = sum_before(counts[groups * DIGITS], &total, &t.for_scan) + counts[own * DIGITS];
    for (idx start = own * (idx)span; start < end; start += TILE) {
        i32 count = (i32)LESSER(end - start, TILE), digits[EACH];
        load_tile(&t, from, origins, has_moved, start, count);
        NO_UNROLL for (i32 nibble = 0; nibble < 8; nibble += 4) sort_by_nibble(&t, count, shift + nibble, flip);
#define SORTED_DIGIT(at) ((at) >= 0 && (at) < count ? DIGIT(t.elements[t.order[at]]) : -1)
        EACH_ACROSS {
            digits[n] = SORTED_DIGIT(at);
            if (at < count && digits[n] != SORTED_DIGIT(at - 1)) targets[digits[n]] -= at;
        }
        BARRIER;
        u32 are_last = 0;
        EACH_ACROSS if (at < count) {
            i64 place = (i64)(targets[digits[n]] + (u32)at) - first;
            if ((u64)place < (u64)kept && gives_values) values[place] = t.elements[t.order[at]];
            if ((u64)place < (u64)kept && HAS_PLACES) places[place] = (u64)t.origins[t.order[at]];
            are_last |= (u32)(digits[n] != SORTED_DIGIT(at + 1)) << n;
        }
        BARRIER;
        EACH_ACROSS if (are_last >> n & 1) targets[digits[n]] += at + 1;
    }
#endif
}
