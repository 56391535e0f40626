// OpenCL C's spelling of what the kernels in gpu/kernels/ use. `Dialect` says what each name means.

#pragma OPENCL FP_CONTRACT OFF
typedef char i8; typedef short i16; typedef int i32; typedef long i64;
typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;
typedef float f32;

#define FN static inline
// Oclgrind compiles with no inlining, and then crashes on this attribute.
#ifdef __NO_INLINE__
#define HOOK static inline
#else
#define HOOK static inline __attribute__((always_inline))
#endif
#define KERNEL __kernel void
#define KERNEL_WITH_REGISTERS(most) KERNEL
#define GLOBAL __global
#define LOCAL __local
#define IN_LOCAL __local
#define RESTRICT restrict
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
// For the few elements after the last vector. Intel's compiler can crash when it vectorises such a loop.
#define ONE_BY_ONE _Pragma("clang loop unroll(disable) vectorize(disable)")
#define INTERLEAVED _Pragma("clang loop interleave_count(4)")

#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
// PoCL copies all the code after each barrier that is inside a branch, and then takes minutes to compile.
#define BARRIERS_MAY_BRANCH 0
#define GLOBAL_BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
// PoCL 7 repeats a plain load after a barrier, even if the memory has changed.
#define ONCE(type, place) (*(volatile __local type*)&(place))
#define ATOMIC_ADD(address, value) atomic_add(address, (u32)(value))

#define GROUP_X ((i64)get_group_id(0))
#define GROUP_Y ((i64)get_group_id(1))
#define ITEM_X ((i32)get_local_id(0))
#define ITEM_Y ((i32)get_local_id(1))
#define SIZE_X ((i32)get_local_size(0))
#define SIZE_Y ((i32)get_local_size(1))

#define bits_f32(a) as_uint(a)
#define from_bits_f32(a) as_float(a)
#define leading_zeros(a) clz(a)
