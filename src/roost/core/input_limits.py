"""How large a submission may be, in either dialect. (`limits` is about how many jobs may run at once.)"""

MAX_JOBS = 10_000_000  # Jobs in one submission or array.
MAX_ATTRIBUTES = 10_000  # Attributes of one job.
MAX_FIELDS = 5_000_000  # Attributes, summed over a submission's `queue` statements or array ranges.
MAX_FILLED_CHARACTERS = 16 * 2**20  # One attribute, with a job's items filled in.
MAX_CHUNKS = 100_000  # Nodes or chunks that one job asks for.
MAX_ADMISSION_STEPS = 5_000_000  # Steps to read and check a submission's expressions, besides 300 for each job.
MAX_VERDICT_STEPS = 1_000_000  # Steps to match one job with one machine. What is left to evaluate is `error`.
MAX_ANALYSIS_STEPS = 5_000_000  # Steps to count the machines that meet each clause. Later clauses are left out.
MAX_TURN_STEPS = 1_000_000  # Steps that the scheduler gives one submission before it turns to other work.
MAX_SHAPES = 10_000  # Different requests of one submission that are considered at once. The rest come as these start.
