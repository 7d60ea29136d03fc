import sys
import traceback


def _wrap(function):
    try:
        function()
    except Exception:
        traceback.format_exc()
        sys.exit(1)
