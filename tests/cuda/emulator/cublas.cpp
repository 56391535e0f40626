// A stand-in for the gemm calls of cuBLAS, by their definitions. Only for tests.
// With EMULATED_CUBLAS=0 it does not start, as if it were not installed.
#include <algorithm>
#include <complex>
#include <cstdlib>
#include <functional>

int emulator_enqueue(void* stream, std::function<void()> work);
void emulator_require_memory(const void* start, size_t bytes);

enum { OK = 0, NOT_INITIALIZED = 1, INVALID_VALUE = 7, EXECUTION_FAILED = 13, TF32 = 3 };
struct Blas { void* stream; int mode; };
static long calls[2];

// How many products have been asked for, without or with TF32.
extern "C" long emulator_gemm_calls(long tf32) { return calls[tf32]; }

#define API extern "C" int
API cublasCreate_v2(Blas** handle) { return atoi(getenv("EMULATED_CUBLAS") ?: "1") ? (*handle = new Blas{}, OK) : NOT_INITIALIZED; }
API cublasDestroy_v2(Blas* handle) { return delete handle, OK; }
API cublasSetStream_v2(Blas* handle, void* stream) { return handle->stream = stream, OK; }
API cublasSetMathMode(Blas* handle, int mode) { return handle->mode = mode, OK; }

template <class T>
static int gemm(Blas* handle, int ta, int tb, long m, long n, long k, T alpha, const T* a, long lda, const T* b, long ldb, T beta, T* c, long ldc,
                long count = 1, long step_a = 0, long step_b = 0, long step_c = 0) {
    if (lda < std::max(1L, ta ? k : m) || ldb < std::max(1L, tb ? n : k) || ldc < std::max(1L, m)) return INVALID_VALUE;
    __atomic_add_fetch(&calls[handle->mode == TF32], 1, __ATOMIC_RELAXED);
    auto one = [=](const T* a, const T* b, T* c) {
        emulator_require_memory(a, sizeof(T) * (ta ? (m - 1) * lda + k : (k - 1) * lda + m));
        emulator_require_memory(b, sizeof(T) * (tb ? (k - 1) * ldb + n : (n - 1) * ldb + k));
        emulator_require_memory(c, sizeof(T) * ((n - 1) * ldc + m));
        for (long j = 0; j < n; j++)
            for (long i = 0; i < m; i++) {
                T sum = 0;
                for (long p = 0; p < k; p++) sum += a[ta ? p + i * lda : i + p * lda] * b[tb ? j + p * ldb : p + j * ldb];
                c[i + j * ldc] = beta == T(0) ? alpha * sum : alpha * sum + beta * c[i + j * ldc];
            }
    };
    auto work = [=] {
        for (long i = 0; i < count; i++) one(a + i * step_a, b + i * step_b, c + i * step_c);
    };
    return emulator_enqueue(handle->stream, work) ? EXECUTION_FAILED : OK;
}

#define GEMM(letter, T)                                                                                       \
    API cublas##letter##gemm_v2(Blas* handle, int ta, int tb, int m, int n, int k, const T* alpha, const T* a, \
                                int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {                  \
        return gemm(handle, ta, tb, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc);                           \
    }                                                                                                          \
    API cublas##letter##gemmStridedBatched(Blas* handle, int ta, int tb, int m, int n, int k, const T* alpha,  \
                                           const T* a, int lda, long step_a, const T* b, int ldb, long step_b, \
                                           const T* beta, T* c, int ldc, long step_c, int count) {             \
        return gemm(handle, ta, tb, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc, count, step_a, step_b, step_c); \
    }
GEMM(S, float) GEMM(D, double) GEMM(C, std::complex<float>) GEMM(Z, std::complex<double>)
