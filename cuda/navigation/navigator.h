// Selects the kernel's Navigator. Both are a NavigationPath, so physics and scorers serve either.
#pragma once

#ifdef FLOAT_NAVIGATOR
#include "navigation/float_navigator.h"
#else
#include "navigation/exact_navigator.h"
#endif
