#pragma once

/* The name in the NULL-ended `names` that `typed` most resembles; NULL only if there is none. */
const char *suggest_nearest(const char *typed, const char *const *names);
