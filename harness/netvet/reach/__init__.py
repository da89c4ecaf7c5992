"""Which of the changed lines ran: a diff and two kernels in, a Reach out."""
