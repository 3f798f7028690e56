add_unit_test(mpirun job)
