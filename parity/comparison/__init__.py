"""`tausurv compare`: which method, and does the choice matter?"""
