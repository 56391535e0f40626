// Eigen's side of the comparison, for compare/foreign.rs, which describes the requests.
//
// Eigen runs array expressions on one thread. Each is therefore also timed with its rows split
// between OpenMP's threads by hand.
#define EIGEN_USE_THREADS
#include <omp.h>

#include <Eigen/Core>
#include <chrono>
#include <complex>
#include <functional>
#include <iostream>
#include <memory>
#include <unsupported/Eigen/CXX11/Tensor>
#include <unsupported/Eigen/SpecialFunctions>
#include <vector>

using Eigen::Index;
template <class T> using Array = Eigen::Array<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Floats = Array<float>;
using Complex = std::complex<float>;

// The inputs and the probes of compare/row.rs.
template <class T> Array<T> operand(int which, Index rows, Index cols) {
    auto noise = [](Index index, int seed) {
        uint32_t mixed = uint32_t(index + seed * 7919) * 2654435761u;
        return ((mixed ^ mixed >> 15) & 0xffff) / 131072.0f;
    };
    const float low = which == 0 ? -0.25f : which == 1 ? 0 : 0.5f;
    Array<T> values(rows, cols);
    for (Index i = 0; i < values.size(); i++) {
        if constexpr (std::is_integral_v<T>) values(i) = T(noise(i, which) * 512);
        else if constexpr (std::is_same_v<T, Complex>) values(i) = {noise(i, which) + low, noise(i, which + 3)};
        else values(i) = T(noise(i, which) + low);
    }
    return values;
}

template <class T> void print_probes(const Array<T>& y) {
    for (uint64_t turn = 1; turn <= 16; turn++) {
        T value = y(turn * 2654435761u % y.size());
        if constexpr (std::is_same_v<T, Complex>) std::cout << value.real() + 2 * value.imag() << ' ';
        else std::cout << double(value) << ' ';
    }
}

static std::vector<std::function<void(long)>> idioms;

template <bool SPLIT, class Work> void over_rows(Index rows, Work&& work) {
    if (!SPLIT) return work(0, rows);
#pragma omp parallel
    {
        const Index own = omp_get_thread_num(), all = omp_get_num_threads(), first = rows * own / all;
        work(first, rows * (own + 1) / all - first);
    }
}

// Offers `step(y)`, with a destination of its own, for a column.
template <class T, class Step> void offer_in(const char* column, Array<T> y, Step step) {
    step(y);
    std::cout << column << ':', print_probes(y), std::cout << ';';
    idioms.push_back([y = std::move(y), step](long count) mutable {
        while (count--) { step(y); asm volatile("" ::: "memory"); }
    });
}

// Offers `work(y, first row, number of rows)` whole and split.
template <class T, class Work> void offer(const Array<T>& start, Work work) {
    for (auto column : {"Eigen", "Eigen + OpenMP"}) offer_in(column, start, [work](Array<T>& y) mutable { work(y, 0, y.rows()); });
    offer_in("Eigen + OpenMP", start, [work](Array<T>& y) mutable { over_rows<true>(y.rows(), [&](Index top, Index n) { work(y, top, n); }); });
}

// In the body of a WORK, PART is the rows at hand.
#define WORK(...) [=](auto& y, Index top, Index n) mutable { __VA_ARGS__; }
#define PART(array) (array).middleRows(top, n)

template <class T> auto shared(Array<T> array) { return std::make_shared<const Array<T>>(std::move(array)); }

template <class T> void arithmetic(const std::string& name, Index rows, Index cols, T unit, T s) {
    auto a = shared(operand<T>(0, rows, cols)), b = shared(operand<T>(1, rows, cols)), c = shared(operand<T>(2, rows, cols));
    if (name == "scale") offer(*a, WORK(PART(y) *= unit));
    if (name == "axpy") offer(*a, WORK(PART(y) = PART(*a) * s + PART(*b)));
    if (name == "long") offer(*a, WORK(PART(y) = (PART(*a) * PART(*b) + PART(*c)) * (PART(*a) - PART(*b)) + PART(*c) * s + PART(*a)));
    if constexpr (std::is_integral_v<T>) {
        if (name == "divide") offer(*a, WORK(PART(y) = PART(*a) / s));
    } else if constexpr (!std::is_same_v<T, Complex>) {
        if (name == "sigmoid") offer(*a, WORK(PART(y) = ((-PART(*a)).exp() + T(1)).inverse()));
    }
}

void statements(const std::string& name, Index rows, Index cols, float s) {
    auto a = shared(operand<float>(0, rows, cols));
    auto b = shared(operand<float>(1, name == "row" ? 1 : rows, name == "column" ? 1 : cols));
    if (name == "update") offer(*a, WORK(PART(y) = PART(y).square() - PART(*b)));
    if (name == "leaky") offer(*a, WORK(PART(y) = PART(*a).max(PART(*a) * (s / 150))));
    if (name == "pitched") offer(*a, WORK(
        const Index first = std::max<Index>(top, 1), count = std::max<Index>(std::min(top + n, rows - 1) - first, 0);
        y.block(first, 1, count, cols - 2) += a->block(first - 1, 0, count, cols - 2) * s));
    if (name == "narrow") offer(*a, WORK(PART(y).template leftCols<3>() += PART(*a).template leftCols<3>() * s));
    if (name == "transposed") offer(*a, WORK(PART(y) = PART(*a) + PART(b->transpose())));
    if (name == "row") offer(*a, WORK(PART(y) = PART(*a).rowwise() * b->row(0)));
    if (name == "column") offer(*a, WORK(PART(y) = PART(*a).colwise() * PART(*b).col(0)));
    if (name == "column" && cols > 3) offer(*a, WORK(for (Index i = top; i < top + n; i++) y.row(i) = a->row(i) * (*b)(i)));
    if (name != "eval") return;
    for (auto column : {"Eigen", "Eigen + OpenMP"}) offer_in(column, *a, [=](Floats& y) { y = Floats(*a * s + *b); });
    offer_in("Eigen + OpenMP", *a, [=](Floats& y) {
        Floats fresh(rows, cols);
        over_rows<true>(rows, [&](Index top, Index n) { PART(fresh) = PART(*a) * s + PART(*b); });
        y = std::move(fresh);
    });
}

template <bool SPLIT> void develop(const Array<uint8_t>& picture, Floats& toned, Array<uint8_t>& print) {
    const Index rows = picture.rows(), cols = picture.cols();
    const float gain = std::exp2(0.15f) / 255, black = 1 / (1 + std::exp(1.5f));
    over_rows<SPLIT>(rows, [&](Index top, Index n) {
        // Eigen 3.4 vectorises no expression that has a cast in it, so casts stand alone.
        auto inner = toned.block(top + 1, 3, n, cols);
        inner = PART(picture).cast<float>();
        inner = ((((0.5f - inner * gain) * 3).exp() + 1).inverse() - black) * (1 / (1 - 2 * black));
    });
    toned.row(0) = toned.row(1), toned.row(rows + 1) = toned.row(rows);
    toned.leftCols(3) = toned.middleCols(3, 3), toned.rightCols(3) = toned.middleCols(cols, 3);
    over_rows<SPLIT>(rows, [&](Index top, Index n) {
        Eigen::Array<float, 1, Eigen::Dynamic> line(cols);
        for (Index i = top; i < top + n; i++) {
            auto at = [&](Index row, Index col) { return toned.row(i + row).segment(col, cols); };
            line = at(1, 3) - (at(0, 3) + at(2, 3) + at(1, 0) + at(1, 6)) * 0.25f;
            line = (at(1, 3) + line - line.max(-0.01f).min(0.01f)).max(0.0f).min(1.0f) * 255 + 0.5f;
            print.row(i) = line.cast<uint8_t>();
        }
    });
}

void epoch(Index rows, Index cols) {
    using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    const Matrix inputs = operand<float>(0, rows, cols);
    auto train = [=, w2 = Matrix(operand<float>(0, 128, 10)), hidden = Matrix(), error = Matrix(), back = Matrix()](Floats& w1) mutable {
        for (Index start = 0; start < rows; start += 256) {
            auto x = inputs.middleRows(start, 256);
            hidden.noalias() = x * w1.matrix();
            hidden = hidden.cwiseMax(0);
            error.noalias() = hidden * w2;
            error.colwise() -= error.rowwise().maxCoeff().eval();
            error = error.array().exp();
            error.array().colwise() /= error.array().rowwise().sum().eval();
            for (Index i = 0; i < 256; i++) error(i, (start + i) % 10) -= 1;
            back.noalias() = error * w2.transpose();
            back = (hidden.array() > 0).select(back, 0);
            w2.noalias() -= 0.1f / 256 * hidden.transpose() * error;
            w1.matrix().noalias() -= 0.1f / 256 * x.transpose() * back;
        }
    };
    // With OpenMP, Eigen shares its products between threads itself.
    for (int threads : {1, omp_get_max_threads()}) for (auto column : {"Eigen", "Eigen + OpenMP"})
        offer_in(column, operand<float>(0, cols, 128), [=](Floats& w1) mutable { Eigen::setNbThreads(threads), train(w1); });
}

void tasks(const std::string& name, Index rows, Index cols) {
    auto made = [&](int which, Index height, float shift = 0) { return shared<float>(operand<float>(which, height, cols) + shift); };
    if (name == "adam") offer(*made(0, rows), [m = *made(1, rows), v = *made(1, rows), g = made(2, rows)](Floats& y, Index top, Index n) mutable {
        PART(m) = PART(m) * 0.9f + PART(*g) * 0.1f;
        PART(v) = PART(v) * 0.999f + PART(*g).square() * 0.001f;
        PART(y) -= PART(m) * 0.01f / (PART(v).sqrt() + 1e-8f);
    });
    if (name == "norm") {
        auto x = made(0, rows), gain = made(2, 1), bias = made(1, 1);
        offer(*x, WORK(for (Index i = top; i < top + n; i++) {
            auto centred = x->row(i) - x->row(i).mean();
            y.row(i) = centred * (1 / std::sqrt(centred.square().mean() + 1e-5f)) * gain->row(0) + bias->row(0);
        }));
    }
    if (name == "options") {
        auto t = made(0, rows, 0.75f), k = made(1, rows, 0.5f), s = made(2, rows);
        auto normal = [](const auto& x) { return (x * float(M_SQRT1_2)).erf() * 0.5f + 0.5f; };
        offer(*s, WORK(
            PART(y) = ((PART(*s) / PART(*k)).log() + PART(*t) * 0.065f) / (PART(*t).sqrt() * 0.3f);
            PART(y) = PART(*s) * normal(PART(y)) - PART(*k) * (PART(*t) * -0.02f).exp() * normal(PART(y) - PART(*t).sqrt() * 0.3f)));
    }
    if (name == "stencil") {
        auto a = made(0, rows);
        offer(operand<float>(0, rows - 2, cols - 2), WORK(
            auto at = [&](Index row, Index col) { return a->block(top + row, col, n, cols - 2); };
            PART(y) = (at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2)) * 0.25f));
    }
    if (name == "photo") {
        auto picture = shared(operand<uint8_t>(1, rows, cols));
        auto toned = std::make_shared<Floats>(Floats::Zero(rows + 2, cols + 6));
        offer_in("Eigen", *picture, [=](auto& print) { develop<false>(*picture, *toned, print); });
        offer_in("Eigen + OpenMP", *picture, [=](auto& print) { develop<true>(*picture, *toned, print); });
    }
    if (name == "epoch") epoch(rows, cols);
}

#include "eigen_tensors.hpp"

// `one` is 1, but only at run time, as the scalars are for the other compiled peers.
void prepare(const std::string& name, const std::string& type, Index rows, Index cols, int one) {
    if (name.rfind("tensor-", 0) == 0) return tensors(name);
    if (name == "bytes") {
        auto p = shared(operand<uint8_t>(1, rows, cols));
        return offer(*p, WORK(PART(y) = (PART(*p).cast<float>() * (1.25f * one) + 4).max(0.0f).min(255.0f).cast<uint8_t>()));
    }
    if (type == "f64") arithmetic<double>(name, rows, cols, -one, 1.5 * one);
    if (type == "f16") arithmetic(name, rows, cols, Eigen::half(-one), Eigen::half(1.5f * one));
    if (type == "i32") arithmetic<int32_t>(name, rows, cols, 3 * one, 3 * one);
    if (type == "u8") arithmetic<uint8_t>(name, rows, cols, 3 * one, 3 * one);
    if (type == "c32") arithmetic(name, rows, cols, Complex(0, one), Complex(1.5f * one, 0.5f));
    if (type == "f32") arithmetic<float>(name, rows, cols, -one, 1.5f * one), statements(name, rows, cols, 1.5f * one), tasks(name, rows, cols);
}

int main(int one, char**) {
    std::cout.precision(10);
    for (std::string request; std::cin >> request; std::cout << std::endl) {
        if (request == "prepare") {
            std::string name, type;
            Index rows, cols;
            std::cin >> name >> type >> rows >> cols;
            idioms.clear(), prepare(name, type, rows, cols, one);
        } else {
            long index, count;
            std::cin >> index >> count;
            const auto start = std::chrono::steady_clock::now();
            idioms.at(index)(count);
            std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        }
    }
}
