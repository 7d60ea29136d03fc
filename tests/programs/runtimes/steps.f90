! With an argument it crashes. gfortran's handler then prints a backtrace and raises the signal again.
program steps
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  integer, pointer, volatile :: nowhere => null()
  integer :: step

  do step = 1, 3
    print '(a, i0)', 'step ', step
  end do
  write (error_unit, '(a)') 'residual is large'
  if (command_argument_count() > 0) nowhere = 1 ! line: segv here
end program
