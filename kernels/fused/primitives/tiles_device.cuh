/* The device's side of tiles.h. */
#ifndef TS_KERNELS_FUSED_PRIMITIVES_TILES_DEVICE_CUH
#define TS_KERNELS_FUSED_PRIMITIVES_TILES_DEVICE_CUH

TS_BLOCK_CODE int64_t element_offset(ts_matrix matrix, int row, int col) {
    return matrix.offset + row * matrix.row_step + col * matrix.col_step;
}

TS_BLOCK_CODE void tile_load(tile into, ts_matrix matrix) {
    TS_EACH_ITEM(i, into.rows * into.pitch) {
        int col = i % into.pitch;
        int64_t offset = element_offset(matrix, i / into.pitch, col);
        into.data[i] = col < into.cols ? load_element(matrix.dtype, matrix.data, offset) : 0;
    }
    ts_barrier();
}

TS_BLOCK_CODE void tile_store(ts_matrix matrix, tile from) {
    TS_EACH_ITEM(i, from.rows * from.cols) {
        int row = i / from.cols;
        int col = i % from.cols;
        store_element(matrix.dtype, matrix.data, element_offset(matrix, row, col),
                      tile_row(from, row)[col]);
    }
    ts_barrier();
}

TS_BLOCK_CODE void tile_round(tile it, ts_dtype dtype) {
    TS_EACH_ITEM(i, dtype == TS_REAL_DTYPE ? 0 : it.rows * it.pitch) {
        it.data[i] = dtype == TS_F32
                         ? (float)it.data[i]
                         : narrow_value(dtype, narrow_code(dtype, for_narrowing(it.data[i])));
    }
    ts_barrier();
}

TS_BLOCK_CODE void multiply_by_fma(tile c, factor a, tile b) {
    TS_EACH_ITEM(i, c.rows * c.cols) {
        int row = i / c.cols;
        int col = i % c.cols;
        real sum = tile_row(c, row)[col];
#pragma unroll 1
        for (int k = 0; k < b.rows; k++) {
            sum = real_fma(a.data[row * a.row_step + k * a.col_step], tile_row(b, k)[col], sum);
        }
        tile_row(c, row)[col] = sum;
    }
}

#if !TS_WIDE

/* A warp multiplies a 16 x K piece of a by a K x 8 piece of b. A register holds 1, 2 or 4 operands
 * with neighbouring k, and K is eight registers' worth. Lane 4 g + t holds:
 *
 *     a[0]  row g,     register t          a[2]  row g,     register t + 4
 *     a[1]  row g + 8, register t          a[3]  row g + 8, register t + 4
 *     b[0]  col g,     register t          b[1]  col g,     register t + 4
 *     c[0], c[1]  row g, cols 2t, 2t + 1   c[2], c[3]  row g + 8, the same cols
 *
 * (PTX ISA, "Matrix Fragments for mma.m16n8k8", k16 and k32.) */
typedef struct fragments {
    uint32_t a[4], b[2];
    float c[4];
} fragments;

#define TS_MMA_F32(shape, type, f)                                                       \
    asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "         \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"       \
                 : "+f"(f->c[0]), "+f"(f->c[1]), "+f"(f->c[2]), "+f"(f->c[3])            \
                 : "r"(f->a[0]), "r"(f->a[1]), "r"(f->a[2]), "r"(f->a[3]), "r"(f->b[0]), \
                   "r"(f->b[1]))

#define TS_MMA_F16(shape, type, f, pairs)                                                \
    asm volatile("mma.sync.aligned." shape ".row.col.f16." type "." type ".f16 "         \
                 "{%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"                       \
                 : "+r"(pairs[0]), "+r"(pairs[1])                                        \
                 : "r"(f->a[0]), "r"(f->a[1]), "r"(f->a[2]), "r"(f->a[3]), "r"(f->b[0]), \
                   "r"(f->b[1]))

/* A plan must not ask for an instruction that this build lacks: it would trap. */
#define TS_HAS_MMA (__CUDA_ARCH__ >= 800)
#define TS_HAS_FP8_MMA \
    (__CUDA_ARCH__ >= 890 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208)

TS_BLOCK_CODE void issue_into_f32(ts_dtype operands, fragments *f) {
    switch (operands) {
#if TS_HAS_MMA
    case TS_F32:
        TS_MMA_F32("m16n8k8", "tf32", f);
        break;
    case TS_F16:
        TS_MMA_F32("m16n8k16", "f16", f);
        break;
    case TS_BF16:
        TS_MMA_F32("m16n8k16", "bf16", f);
        break;
#endif
#if TS_HAS_FP8_MMA
    case TS_E4M3:
        TS_MMA_F32("m16n8k32", "e4m3", f);
        break;
    case TS_E5M2:
        TS_MMA_F32("m16n8k32", "e5m2", f);
        break;
#endif
    default:
        __trap();
    }
}

TS_BLOCK_CODE void issue_into_f16(ts_dtype operands, fragments *f) {
    uint32_t pairs[2];
    TS_UNROLL
    for (int i = 0; i < 2; i++) {
        pairs[i] = ts_f16_of_f32(f->c[2 * i]) | (uint32_t)ts_f16_of_f32(f->c[2 * i + 1]) << 16;
    }
    switch (operands) {
#if TS_HAS_MMA
    case TS_F16:
        TS_MMA_F16("m16n8k16", "f16", f, pairs);
        break;
#endif
#if TS_HAS_FP8_MMA
    case TS_E4M3:
        TS_MMA_F16("m16n8k32", "e4m3", f, pairs);
        break;
    case TS_E5M2:
        TS_MMA_F16("m16n8k32", "e5m2", f, pairs);
        break;
#endif
    default:
        __trap();
    }
    TS_UNROLL
    for (int i = 0; i < 4; i++) {
        f->c[i] = ts_f32_of_f16((uint16_t)(pairs[i / 2] >> i % 2 * 16));
    }
}

TS_BLOCK_CODE int operands_in_register(ts_dtype operands) {
    return operands == TS_F32 ? 1 : operands == TS_F16 || operands == TS_BF16 ? 2 : 4;
}

/* One register of a row of a, or of a column of b: line[k * step] onward, and zeros from `end`. */
TS_BLOCK_CODE uint32_t pack(ts_dtype operands, const float *line, int step, int k, int end) {
    int count = operands_in_register(operands);
    uint32_t word = 0;
#pragma unroll 1
    for (int i = 0; i < count && k + i < end; i++) {
        float value = line[(k + i) * step];
        uint32_t code = operands == TS_F32 ? ts_f32_bits(value) : narrow_code(operands, value);
        word |= code << (32 / count * i);
    }
    return word;
}

/* The 16 x 8 piece of c at (row, col), by one warp. */
TS_BLOCK_CODE void multiply_piece(const ts_mma *mma, tile c, factor a, tile b, int row, int col) {
    int g = (int)threadIdx.x % TS_WARP / 4;
    int t = (int)threadIdx.x % 4;
    int count = operands_in_register(mma->operands);
    fragments f;
    bool inside[4];
    TS_UNROLL
    for (int i = 0; i < 4; i++) {
        inside[i] = row + g + i / 2 * 8 < c.rows && col + 2 * t + i % 2 < c.cols;
        f.c[i] = inside[i] ? tile_row(c, row + g + i / 2 * 8)[col + 2 * t + i % 2] : 0;
    }
#pragma unroll 1
    for (int k = 0; k < b.rows; k += 8 * count) {
        TS_UNROLL
        for (int i = 0; i < 4; i++) {
            int a_row = row + g + i % 2 * 8;
            f.a[i] = pack(mma->operands, a.data + a_row * a.row_step, a.col_step,
                          k + (t + i / 2 * 4) * count, a_row < c.rows ? b.rows : 0);
        }
        TS_UNROLL
        for (int i = 0; i < 2; i++) {
            f.b[i] = pack(mma->operands, b.data + col + g, b.pitch, k + (t + i * 4) * count,
                          col + g < c.cols ? b.rows : 0);
        }
        __syncwarp();
        if (mma->accumulator == TS_F16) {
            issue_into_f16(mma->operands, &f);
        } else {
            issue_into_f32(mma->operands, &f);
        }
    }
    TS_UNROLL
    for (int i = 0; i < 4; i++) {
        if (inside[i]) {
            tile_row(c, row + g + i / 2 * 8)[col + 2 * t + i % 2] = f.c[i];
        }
    }
}

TS_BLOCK_CODE void multiply_by_mma(const ts_mma *mma, tile c, factor a, tile b) {
    int across = (c.cols + 7) / 8;
    int pieces = (c.rows + 15) / 16 * across;
#pragma unroll 1
    for (int i = (int)threadIdx.x / TS_WARP; i < pieces; i += TS_TILE_THREADS / TS_WARP) {
        multiply_piece(mma, c, a, b, i / across * 16, i % across * 8);
    }
}

#endif

TS_BLOCK_CODE void tile_multiply_add(const ts_products *products, tile c, factor a, tile b) {
#if !TS_WIDE
    if (products->on_tensor_cores) {
        multiply_by_mma(&products->mma, c, a, b);
        ts_barrier();
        return;
    }
#endif
    multiply_by_fma(c, a, b);
    ts_barrier();
}

#endif
