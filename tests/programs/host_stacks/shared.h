#pragma once

inline int shared_by_both(int number)
{
    return number + 1;
}

int other(int number);
