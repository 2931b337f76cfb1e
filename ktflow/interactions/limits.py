"""Sizes that no real log comes near. Input past one is refused."""

LINE_CHARACTERS = 4_000_000
CELL_CHARACTERS = 1_000_000
COLUMNS = 5_000
CONCEPTS_A_QUESTION = 200
EXPANSION = 300  # times its packed size, for an archive that unpacks to more than EXPANSION_FREE_BYTES
EXPANSION_FREE_BYTES = 64 * 2**20
HISTORY = 100_000  # answers of one student, in a request or from the store
CAPACITY = 32  # requests that one process of the service has in hand, by default
RECOMMENDATIONS = 100  # for one student
