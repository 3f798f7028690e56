# What `deploy --no-run` does, for tests/bench/bring-up. As there, the launch is tested only after
# a change.
- hosts: all
  vars:
    prefix: /home/tester/cluster
  tasks:
    - name: Make the cluster's key
      command: ssh-keygen -q -t ed25519 -N '' -f {{ work }}/cluster_key
      args:
        creates: "{{ work }}/cluster_key"
      delegate_to: localhost
      run_once: true

    - name: Authorize it
      lineinfile:
        path: ~/.ssh/authorized_keys
        line: "{{ lookup('file', work + '/cluster_key.pub') }}"
      notify: Test a launch

    - name: Make the prefix
      file:
        path: "{{ prefix }}"
        state: directory
        mode: "700"

    - name: Give the first host what mpirun needs
      copy:
        dest: "{{ prefix }}/{{ item.name }}"
        content: "{{ item.content }}\n"
        mode: "600"
      loop:
        - name: key
          content: "{{ lookup('file', work + '/cluster_key') }}"
        - name: known_hosts
          content: "{{ lookup('file', '~/.ssh/known_hosts') }}"
      loop_control:
        label: "{{ item.name }}"
      when: inventory_hostname == ansible_play_hosts[0]
      notify: Test a launch

    - name: Copy the artifact and the benchmark
      copy:
        src: "{{ item }}"
        dest: "{{ prefix }}/{{ item | basename }}"
        mode: preserve
      loop:
        - "{{ work }}/payload"
        - "{{ bench }}"
      notify: Test a launch

    - name: Write the environment
      copy:
        dest: "{{ prefix }}/env.sh"
        content: |
          export NCCL_DEBUG=WARN
          export NCCL_SOCKET_IFNAME=eth0
          export PATH={{ prefix }}:$PATH
      notify: Test a launch

  handlers:
    - name: Test a launch
      command: >-
        mpirun --bind-to none --host {{ ansible_play_hosts | join(',') }}
        --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include eth0
        --mca plm_rsh_no_tree_spawn 1 --mca plm_rsh_args
        "-i {{ prefix }}/key -o UserKnownHostsFile={{ prefix }}/known_hosts
        -o KexAlgorithms=curve25519-sha256"
        sh -c '. {{ prefix }}/env.sh && exec nccl-bench --backend host -b 1K -e 1K -n 1 -w 0'
      when: inventory_hostname == ansible_play_hosts[0]
