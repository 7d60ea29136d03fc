! Rank 2 stops while the others wait for it. With an argument, all stop after MPI_Finalize.
program stops
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  implicit none
  integer :: rank, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  if (rank == 2 .and. command_argument_count() == 0) then
    print '(a)', 'density is -1'
    stop 'negative density' ! line: stop here
  end if
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
  stop
end program
