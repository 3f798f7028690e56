add_unit_test(mpirun job)
add_unit_test(job_record job)
add_unit_test(landing job)
