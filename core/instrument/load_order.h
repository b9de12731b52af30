/* A test between two loads keeps them from being in flight together. So in a run of loads, such as an
 * unrolled `x[column[e]]`, those whose addresses need no other load go first, and then each further rank
 * shares one test. */
#pragma once

#include "core/instrument/pass.h"

/* Gives whether anything moved. */
bool load_order_improve(struct pass *pass);
