// Eigen's Tensor module, on one thread and on its pool, for compare/tensors.rs. eigen.cpp includes it.
#include <sstream>

template <int RANK> using Map = Eigen::TensorMap<Eigen::Tensor<float, RANK, Eigen::RowMajor>>;
template <int RANK> using Sizes = Eigen::array<Index, RANK>;

// Offers `work(y, device)` on both devices.
template <class Work> void offer_tensor(Index len, Work work) {
    static Eigen::ThreadPool pool(omp_get_max_threads());
    static const Eigen::ThreadPoolDevice shared(&pool, pool.NumThreads());
    offer_in("Eigen Tensor", operand<float>(0, 1, len), [=](Floats& y) { work(y.data(), Eigen::DefaultDevice()); });
    offer_in("Eigen Tensor", operand<float>(0, 1, len), [=](Floats& y) { work(y.data(), shared); });
}

void tensors(std::string name) {
    std::replace(name.begin(), name.end(), '-', ' ');
    std::string prefix, work;
    Index n, c, h, w = 1;
    std::istringstream words(name);
    words >> prefix >> work >> n >> c >> h;
    if (!words.eof()) words >> w;
    if (work != "stencil" && work != "bias" && work != "sums") return;
    auto made = [](int which, Index len) { return std::make_shared<Floats>(operand<float>(which, 1, len)); };
    auto x = made(0, n * c * h * w), scale = made(2, c), bias = made(1, c);

    if (work == "stencil") offer_tensor((n - 2) * (n - 2) * (n - 2), [=, m = n - 2](float* y, const auto& device) {
        const Map<3> all(x->data(), n, n, n);
        auto at = [&](Index i, Index j, Index k) { return all.slice(Sizes<3>{i, j, k}, Sizes<3>{m, m, m}); };
        Map<3>(y, m, m, m).device(device) = at(0, 1, 1) + at(2, 1, 1) + at(1, 0, 1) + at(1, 2, 1) + at(1, 1, 0) + at(1, 1, 2) - at(1, 1, 1) * 6.0f;
    });
    // The two last axes are merged, which its broadcasts and reductions are faster on.
    if (work == "bias") offer_tensor(x->size(), [=](float* y, const auto& device) {
        const Map<3> s(scale->data(), 1, c, 1), b(bias->data(), 1, c, 1), all(x->data(), n, c, h * w);
        const Sizes<3> times{n, 1, h * w};
        Map<3>(y, n, c, h * w).device(device) = all * s.broadcast(times) + b.broadcast(times);
    });
    if (work != "sums") return;
    offer_tensor(c, [=](float* y, const auto& device) {
        Map<1>(y, c).device(device) = Map<3>(x->data(), n, c, h * w).sum(Sizes<2>{0, 2});
    });
    offer_tensor(c, [=](float* y, const auto& device) {
        using Eigen::IndexList, Eigen::type2index;
        Map<1>(y, c).device(device) = Map<3>(x->data(), n, c, h * w).sum(IndexList<type2index<2>>()).eval().sum(IndexList<type2index<0>>());
    });
}
