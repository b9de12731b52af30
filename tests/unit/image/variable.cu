__constant__ int setting;
