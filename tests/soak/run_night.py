"""`make night`."""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

from fixtures.model_server import ModelServer
from tests.soak.night import JOBS, Night, NightWithPM, weather_server
from tests.soak.night_forge import NAMES, ForgeNight
from tests.support.instance import MOSAIC, Instance
from tests.support.screenshots import take_screenshots
from tests.support.trackers import running_gitea


def on_a_branch(mosaic, model, options):
    print(f"{len(JOBS)} tasks for Claude Code and Pi, with a scripted model. This takes a few minutes.", flush=True)
    with weather_server() as weather:
        kind = NightWithPM if options.pm else Night
        night = kind(mosaic, model, weather, tasks=len(JOBS), review="agent", outage_seconds=15)
        night.hand_over()
        night.sleep_through_it(options.seconds)
        if options.screenshots:
            take_screenshots(mosaic, options.screenshots)
        show_the_morning(mosaic, night, options)
        night.settle_the_rest(options.seconds)
    print("The check passes on every commit that Mosaic has put main on, and the report agrees with git.")
    print(f"Model requests: {night.requests()}.")
    return night.timings


def on_a_forge(mosaic, model, options):
    print(f"{len(NAMES)} issues on a Gitea for Pi, with a scripted model. This takes a few minutes.", flush=True)
    with running_gitea() as gitea, (night := ForgeNight(mosaic, model, gitea, len(NAMES))).team.runner():
        night.live_through(2 * options.seconds)
        show_the_morning(mosaic, night, options)
    print("Each issue has one merged pull request, and the report agrees with the forge.")
    return night.timings


def show_the_morning(mosaic, night, options):
    if options.keep:
        print(f"Look around with: MOSAIC_CONFIG={mosaic.config_file} {mosaic.program} web", flush=True)
        input("Press Enter to go on. The checks that follow expect that you have settled nothing. ")
    print(f"\n$ mosaic report\n{night.check_the_morning()}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="make night", description="Give the options as NIGHT='...'.")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--pm", action="store_true", help="give the backlog to a PM, and not to `mosaic work`")
    kinds.add_argument("--forge", action="store_true", help="take labelled issues to merged pull requests on a Gitea")
    parser.add_argument("--screenshots", type=Path, metavar="FOLDER", help="save the console's pages in the morning")
    parser.add_argument("--keep", action="store_true", help="keep the instance in the morning, until you press Enter")
    parser.add_argument("--seconds", type=int, default=240, help="how long each half of the night may take")
    parser.add_argument("--mosaic", default=MOSAIC, metavar="PROGRAM", help="an installed copy, in place of this one")
    options = parser.parse_args()
    if options.forge and options.screenshots:
        parser.error("--screenshots is for the night without --forge")
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model, closing(Instance(Path(folder))) as mosaic:
        mosaic.program = options.mosaic
        timings = (on_a_forge if options.forge else on_a_branch)(mosaic, model, options)
    for what, seconds in timings.items():
        print(f"{seconds:6.1f} s  {what}")


if __name__ == "__main__":
    main()
