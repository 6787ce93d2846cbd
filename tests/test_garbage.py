import subprocess
import sys

PROGRAM = """
import gc, weakref
from neurank.garbage import NEW_OBJECTS, collect_rarely
class Cycle:
    def __init__(self):
        self.own = self
def allocate():
    return [[] for _ in range(2 * NEW_OBJECTS)]
collect_rarely()
import numpy
allocate()
later = weakref.ref(Cycle())
allocate()
print(any(each is vars(numpy) for each in gc.get_objects()), later() is None)
"""


def test_a_library_is_passed_over_and_later_garbage_is_still_freed():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.stdout.split() == ["False", "True"]
