#pragma once
/* The runtime's wheel has typedefs that need this header, but not the header. */
#include <cuda.h>
typedef int CUoutput_mode;
