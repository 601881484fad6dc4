// What a CUDA build of PyTorch registers, so that a CPU build believes in cards and in cuDNN.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/FakeGuardImpl.h>

namespace at {

struct CUDAHooks : CUDAHooksInterface {
    explicit CUDAHooks(CUDAHooksArgs) {
    }
    void init() const override {
    }
    bool isBuilt() const override {
        return true;
    }
    bool hasPrimaryContext(DeviceIndex) const override {
        return true;
    }
    Device getDeviceFromPtr(void *) const override {
        return Device(kCUDA, 0);
    }
    bool compiledWithCuDNN() const override {
        return true;
    }
    long versionCuDNN() const override {
        return 91000;
    }
    long versionRuntimeCuDNN() const override {
        return 91000;
    }
    double batchnormMinEpsilonCuDNN() const override {
        return 0;
    }
};

REGISTER_CUDA_HOOKS(CUDAHooks);

} // namespace at

C10_REGISTER_GUARD_IMPL(CUDA, c10::impl::FakeGuardImpl<c10::DeviceType::CUDA>);
