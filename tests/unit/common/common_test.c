#include "groups.h"

int main(void)
{
    return test_files() + test_manifest() + test_shell() + test_text() + test_wire() > 0;
}
