! Waves on a string. Usage: waves SCENE RANK
! That rank plays the scene at step 3.
program waves
    use mpi
    implicit none
    integer :: rank, culprit, step, error
    real(8) :: height(10), energy, total
    character(32) :: scene, word

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call get_command_argument(1, scene)
    call get_command_argument(2, word)
    read (word, *) culprit
    call hostnm(word)
    print '(a, i0, a, i0, 2a)', 'rank ', rank, ' is process ', getpid(), ' on ', trim(word)
    height = 0
    do step = 1, 5
        if (rank == culprit .and. step == 3) call misbehave()
        energy = sum(height**2) + rank
        call MPI_Allreduce(energy, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
        if (rank == 0) print '(a, i0, a, f0.1)', 'step ', step, ': energy ', total
    end do
    call MPI_Finalize(error)
    stop 'converged'

contains

    subroutine misbehave()
        print '(a, i0, a)', 'rank ', rank, ' reads shard 7'
        flush (6)
        select case (scene)
        case ('stop')
            stop ! line: stop
        case ('stop-message')
            stop 'negative density'
        case ('error-stop')
            error stop 'negative density'
        case ('bounds')
            height(size(height) + step) = 1 ! line: bounds
        case ('divide')
            height(1) = 1 / height(step) ! line: divide
        case ('no-file')
            open (10, file='restart.0002', status='old')
        case ('abort0')
            call MPI_Abort(MPI_COMM_WORLD, 0, error) ! line: abort0
        end select
    end subroutine

end program
