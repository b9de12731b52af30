/* The tensors that the glue has described for recent launches. Both functions need the state lock. */
#pragma once

#include "core/memory/tensors.h"

/* For the thread that makes the launch. */
void arguments_note_launch(uint64_t number);
struct tensors arguments_of_launch(uint64_t number);
