// CUDA C's spelling of what the kernels in gpu/kernels/ use. `Dialect` says what each name means.

typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef float f32;

#define FN static __device__ __forceinline__
#define HOOK FN
#define KERNEL extern "C" __global__ void __launch_bounds__(256)
#define KERNEL_WITH_REGISTERS(most) extern "C" __global__ void __launch_bounds__(256, 256 / (most))
#define GLOBAL
#define LOCAL __shared__
#define IN_LOCAL
#define RESTRICT __restrict__
#define ALIGNED(bytes) __align__(bytes)

#define BARRIER __syncthreads()
#define BARRIERS_MAY_BRANCH 1
#define GLOBAL_BARRIER __syncthreads()
#define ONCE(type, place) (place)
#define ATOMIC_ADD(address, value) atomicAdd(address, (u32)(value))
#define SHUFFLE(value, lane) __shfl_sync(0xffffffffu, value, lane)
#define SHUFFLE_DOWN(value, distance) __shfl_down_sync(0xffffffffu, value, distance)
#define WARP_ANY(condition) __any_sync(0xffffffffu, condition)

#define GROUP_X ((i64)blockIdx.x)
#define GROUP_Y ((i64)blockIdx.y)
#define ITEM_X ((i32)threadIdx.x)
#define ITEM_Y ((i32)threadIdx.y)
#define SIZE_X ((i32)blockDim.x)
#define SIZE_Y ((i32)blockDim.y)

#define bits_f32(a) __float_as_uint(a)
#define from_bits_f32(a) __uint_as_float(a)
#define leading_zeros(a) __clzll((i64)(a))
