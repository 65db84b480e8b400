// The names under which a plugin built with CUDA 12's headers asks for functions.
#include <cuda.h>

#undef cuEventElapsedTime

extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    return cuEventElapsedTime_v2(milliseconds, start, end);
}
