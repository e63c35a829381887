/* The least that a job can do. */
#include "check.h"

int main(int argc, char **argv)
{
    begin(&argc, &argv);
    end();
}
