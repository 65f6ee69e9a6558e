from app.errors.problems import ProblemError, problem_of

__all__ = ["ProblemError", "problem_of"]
