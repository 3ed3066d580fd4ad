"""Who meets whom. A schedule yields rounds of fixtures, and reads their results before it yields the next.

It depends on nothing but its `Draw`, so a resumed tournament just runs it again from the start.
"""
