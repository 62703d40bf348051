"""Choosing the team for a run."""

from w2v_hs.errors import SettingsError
from w2v_hs.machine import ranks_launched, thread_count
from w2v_hs.training.parallel.team import Team


def form_team(threads: int | Team | None, mpi: bool, writes_files: bool) -> Team:
    if isinstance(threads, Team):
        return threads
    if not mpi:
        if writes_files and (size := ranks_launched()) > 1:
            raise SettingsError(f"This is one of {size} parallel processes. Add --mpi, or start only one.")
        return Team(thread_count(threads))
    try:
        from w2v_hs.training.parallel.mpi import MpiTeam
    except (ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise SettingsError(f"--mpi needs an MPI library and the extra w2v-hs[mpi] ({reason}).") from error
    team = MpiTeam(thread_count(threads))
    if team.share.of == 1 and ranks_launched() > 1:
        raise SettingsError("The ranks cannot see each other. Use the launcher of the MPI that mpi4py loads.")
    return team if team.share.of > 1 else Team(team.threads)
