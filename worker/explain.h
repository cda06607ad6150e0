/* A planned pipeline as text, for `runnel validate --explain`. It shows no option's value. */
#pragma once

#include <stdio.h>

#include "worker/engine/pipeline.h"

void explain(const struct pipeline *pipeline, FILE *out);
