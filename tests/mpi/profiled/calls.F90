! The same calls through each of MPI's three Fortran interfaces.
program calls
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#if defined(HEADER)
  include 'mpif.h'
#endif
  double precision :: values(50), sums(50)
  complex(kind(1d0)) :: waves(3)
  integer :: turn, error

  values = 1
  waves = 0
  call MPI_Init(error)
  do turn = 1, 70
    call MPI_Allreduce(values, sums, 50, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  end do
  call MPI_Bcast(waves, 3, MPI_DOUBLE_COMPLEX, 0, MPI_COMM_WORLD, error)
  call MPI_Scan(values, sums, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program calls
