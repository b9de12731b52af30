#include "shared.h"

int other(int number)
{
    return shared_by_both(number);
}
