// Gives a program a reason to need a library that bears cuTENSOR's name.
extern "C" int sum_of_squares(int /*count*/) { return 0; }
