// The mean and the deviation travel in vector registers.
#include <curand.h>

#include "cases.hpp"

int run() {
  double* numbers = on_device<double>({0, 0});
  curandGenerator_t generator = nullptr;
  SHOW(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
  SHOW(curandGenerateNormalDouble(generator, numbers, 2, 7.5, 0.01));
  const double number = from_device(numbers);
  std::printf("%a\n", number);
  SHOW(curandDestroyGenerator(generator));
  return expect(static_cast<int>(number), 7);
}
