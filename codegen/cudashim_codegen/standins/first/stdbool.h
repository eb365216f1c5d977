#pragma once
#if !defined(__cplusplus) && __STDC_VERSION__ < 202000
#define bool _Bool
#define true 1
#define false 0
#endif
