// Decodes quantised weights, whose block type is FORMAT. device/quantized.rs says how they lie.
//
// A `quantized_block` is one column's part of a panel block. With IN_REGISTERS it is a copy, whose indices must be constants.
// A *group* is 32 of its rows, and a *quad* is four rows of a group.

#define PANEL 16

#if IN_REGISTERS
typedef struct { u32 words[WORDS]; u16 halves[HALVES]; } quantized_block;
#define WORD(b, n) (b)->words[n]
#define SCALE(b, n) widen_f16((b)->halves[n])
#else
typedef struct { const GLOBAL u32* words; const GLOBAL u16* halves; } quantized_block;
#define WORD(b, n) (b)->words[(n) * PANEL]
#define SCALE(b, n) widen_f16((b)->halves[(n) * PANEL])
#endif

// Finds block number `number` of a column that has `blocks` of them.
HOOK void find_block(quantized_block* b, const GLOBAL u8* weights, idx blocks, idx number, idx col) {
    const GLOBAL u8* start = weights + (col / PANEL * blocks + number) * (PANEL * (4 * WORDS + 2 * HALVES));
    const GLOBAL u32* words = (const GLOBAL u32*)start + col % PANEL;
    const GLOBAL u16* halves = (const GLOBAL u16*)(start + PANEL * 4 * WORDS) + col % PANEL;
#if IN_REGISTERS
    UNROLL for (i32 n = 0; n < WORDS; n++) b->words[n] = words[n * PANEL];
    UNROLL for (i32 n = 0; n < HALVES; n++) b->halves[n] = halves[n * PANEL];
#else
    b->words = words;
    b->halves = halves;
#endif
}

// The integers of a quad plus BIAS, as unsigned bytes.
HOOK u32 quad_of(const quantized_block* b, i32 group, i32 quad) {
#if FORMAT == Q8_0
#define BIAS 128
    return WORD(b, quad) ^ 0x80808080u;
#elif FORMAT == Q4_0
#define BIAS 8
    return (WORD(b, quad % 4) ^ 0x88888888u) >> (quad / 4 * 4) & 0x0f0f0f0fu;
#elif FORMAT == Q5_0
#define BIAS 16
    return (WORD(b, 1 + quad % 4) >> (quad / 4 * 4) & 0x0f0f0f0fu) | (~WORD(b, 0) >> quad & 0x01010101u) << 4;
#elif FORMAT == Q4_K
#define BIAS 0
    return WORD(b, 3 + group / 2 * 8 + quad) >> (group % 2 * 4) & 0x0f0f0f0fu;
#else
#define BIAS 32
    u32 low = WORD(b, group / 4 * 16 + group % 2 * 8 + quad) >> (group % 4 / 2 * 4) & 0x0f0f0f0fu;
    return low | ((WORD(b, 32 + group / 4 * 8 + quad) ^ 0xaaaaaaaau) >> (group % 4 * 2) & 0x03030303u) << 4;
#endif
}

#if FORMAT == Q4_K
// One of the two integers of six bits that a group has: 0 is its scale, and 1 its offset.
HOOK f32 six_bits(const quantized_block* b, i32 group, i32 which) {
    u32 own = WORD(b, which) >> (group % 4 * 8);
    return (f32)(group < 4 ? own & 63 : (WORD(b, 2) >> (group % 4 * 8 + 4 * which) & 15) | (own >> 2 & 48));
}
#endif

// A weight is its integer times `scale`, plus `offset`. That product is exact.
typedef struct { f32 scale, offset; } scaling;

// Finds the scaling of a quad. The first four quads of a group share theirs, and so do the last four.
HOOK void find_scaling(scaling* s, const quantized_block* b, i32 group, i32 quad) {
    s->scale = SCALE(b, 0);
    s->offset = -0.0f;
#if FORMAT == Q4_K
    s->scale *= six_bits(b, group, 0);
    s->offset = -(SCALE(b, 1) * six_bits(b, group, 1));
#elif FORMAT == Q6_K
    i32 number = 2 * group + quad / 4;
    s->scale *= (f32)((i32)((WORD(b, 48 + number / 4) >> (number % 4 * 8) & 255) ^ 128) - 128);
#endif
}

// One weight of a quad. Its byte becomes the last bits of a float, as a GPU converts integers slowly.
HOOK f32 weight_of(const scaling* s, u32 bytes, i32 byte) {
    f32 integer = from_bits_f32(0x4b000000u | (bytes >> (8 * byte) & 255)) - (8388608.0f + BIAS);
    return fma(integer, s->scale, s->offset);
}

#if !IN_REGISTERS
// Writes the four weights of a column from row `first` on, which is a multiple of 4.
HOOK void four_weights(f32* to, const GLOBAL u8* weights, idx depth, idx first, idx col) {
    quantized_block b;
    scaling s;
    i32 group = (i32)(first % BLOCK_LEN / 32), quad = (i32)(first % 32 / 4);
    find_block(&b, weights, depth / BLOCK_LEN, first / BLOCK_LEN, col);
    find_scaling(&s, &b, group, quad);
    u32 bytes = quad_of(&b, group, quad);
    UNROLL for (i32 byte = 0; byte < 4; byte++) to[byte] = weight_of(&s, bytes, byte);
}
#endif
