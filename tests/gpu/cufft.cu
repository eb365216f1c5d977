#include <cufft.h>

#include "cases.hpp"

int run() {
  cufftComplex* signal = on_device<cufftComplex>({{1, 0}, {2, 0}, {3, 0}, {4, 0}});
  cufftHandle plan = 0;
  const bool started = SHOW(cufftPlan1d(&plan, 4, CUFFT_C2C, 1));
  SHOW(cufftExecC2C(plan, signal, signal, CUFFT_FORWARD));
  const cufftComplex sum = from_device(signal);
  SHOW(cufftDestroy(plan));
  return started ? expect(static_cast<int>(sum.x), 10) : 0;
}
