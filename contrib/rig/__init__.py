"""What mpi-suite and mpi-launch-test share: stock clients, private networks, and jobs that prove what they ran on."""
