#include <cutensor.h>

size_t cutensorGetVersion() { return CUTENSOR_VERSION; }
