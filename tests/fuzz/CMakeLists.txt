add_fuzzer(cluster_file config)
add_fuzzer(hostlist config)
