"""Model-written chores in small repositories that are only for reporting. Do not read them while tuning."""

from chores.checks import ANY
from chores.chore import Chore, run_tests, unit_tests

GARDEN = {
    "garden/__init__.py": "",
    "garden/water.py": """
        PER_POT = 0.5


        def amt(pots):
            return pots * PER_POT
        """,
    "garden/bed.py": """
        from garden.water import amt


        class Bed:
            def __init__(self, crop, pots):
                self.crop = crop
                self.pots = pots

            def note(self):
                return f"{self.crop} needs {amt(self.pots):.1f} l"
        """,
    "garden/week.py": """
        from garden import water


        def weekly(beds):
            amt = sum(water.amt(bed.pots) for bed in beds)
            return amt * 7
        """,
    "test_garden.py": unit_tests(
        "from garden.bed import Bed\nfrom garden.week import weekly",
        note=("Bed('kale', 3).note()", "'kale needs 1.5 l'"),
        weekly=("weekly([Bed('kale', 3), Bed('mint', 1)])", "14"),
    ),
}
MUSIC = {
    "music/__init__.py": "",
    "music/track.py": """
        class Track:
            def __init__(self, title, start, end):
                self.title = title
                self.start = start
                self.end = end

            def dur(self):
                return self.end - self.start
        """,
    "music/playlist.py": """
        def running_time(tracks):
            return sum(track.dur() for track in tracks)


        def longest(tracks):
            return max(tracks, key=lambda track: track.dur()).title
        """,
    "test_music.py": unit_tests(
        "from music.playlist import longest, running_time\nfrom music.track import Track",
        running_time=("running_time([Track('a', 0, 90), Track('b', 10, 40)])", "120"),
        longest=("longest([Track('a', 0, 20), Track('b', 10, 40)])", "'b'"),
    ),
}
INBOX = {
    "text.py": """
        def shorten(words):
            return words[:10]
        """,
    "preview.py": """
        from text import shorten


        def preview(sender, subject):
            return f"{sender}: {shorten(subject)}"
        """,
    "inbox.py": """
        from preview import preview


        def overview(pinned, others):
            top = ["* " + preview(sender, subject) for sender, subject in pinned]
            return top + [preview(sender, subject) for sender, subject in others]
        """,
    "test_inbox.py": unit_tests(
        "from inbox import overview", overview=("overview([], [('bank', 'Your new card')])", "['bank: Your new c']")
    ),
}
EXAMS = {
    "exams/__init__.py": "",
    "exams/marks.py": """
        def passed(score):
            return score >= 50
        """,
    "exams/results.py": """
        from exams.marks import passed


        def passers(scores):
            return [name for name, score in scores.items() if passed(score)]


        def pass_rate(scores):
            return len(passers(scores)) / len(scores)
        """,
    "test_results.py": unit_tests("from exams.results import pass_rate", rate=("pass_rate({'a': 50, 'b': 49})", "0.5")),
}
SCORES = {
    "scores.py": """
        POINTS = {}


        def award(player):
            POINTS[player] = POINTS.get(player, 0) + 1


        def points(player):
            return POINTS.get(player, 0)
        """,
    "bot.py": """
        import scores


        def reply(command, player):
            if command == "win":
                scores.award(player)
                return "ok"
            if command == "score":
                return str(scores.points(player))
            return "what?"
        """,
}
SHAPES = {
    "geometry.py": """
        def area(width, height):
            return width * height
        """,
    "rooms.py": """
        from geometry import area


        def describe(name, width, height):
            return {"name": name, "area": area(width, height)}
        """,
}
CLOCK = {
    "clock/__init__.py": "",
    "clock/parse.py": """
        def minutes(text):
            hours, rest = text.split(":")
            return int(hours) * 100 + int(rest)
        """,
    "clock/shift.py": """
        from clock.parse import minutes


        def length(start, end):
            return minutes(end) - minutes(start)
        """,
    "test_shift.py": unit_tests(
        "from clock.shift import length",
        short=("length('9:10', '9:40')", "30"),
        long=("length('9:30', '11:00')", "90"),
    ),
}
BACKUP_SETTINGS = "[photos]\nkeep = 7\ntarget = /mnt/a\n\n[mail]\n# in days\nkeep = 7\ntarget = /mnt/b\n"
BACKUP = {
    "settings.ini": BACKUP_SETTINGS,
    "backup.py": """
        import configparser


        def days_to_keep(job):
            settings = configparser.ConfigParser()
            settings.read("settings.ini")
            return settings.getint(job, "keep")
        """,
}

CHORES = [
    Chore(
        "aside-code-5",
        "feature",
        'the bot needs a reset command: puts that player back to 0 and says "done". use a new reset(player) in scores',
        SCORES,
        """
        write('scores.py', read('scores.py') + '\\n\\ndef reset(player):\\n    POINTS[player] = 0\\n')
        branch = 'if command == "reset":\\n        scores.reset(player)\\n        return "done"\\n    '
        swap('bot.py', 'return "what', branch + 'return "what')
        """,
        after={"scores.py": ANY, "bot.py": ANY},
        test="""
        import scores
        from bot import reply
        assert [reply('win', 'a'), reply('win', 'b'), reply('reset', 'a')] == ['ok', 'ok', 'done']
        assert [reply('score', 'a'), reply('score', 'b'), reply('x', 'a')] == ['0', '1', 'what?']
        scores.reset('b')
        assert scores.points('b') == 0
        """,
    ),
    Chore(
        "aside-code-6",
        "feature",
        "add perimeter(width, height) to geometry, and describe should give it too, key 'perimeter'",
        SHAPES,
        """
        added = '\\n\\ndef perimeter(width, height):\\n    return 2 * (width + height)\\n'
        write('geometry.py', read('geometry.py') + added); swap('rooms.py', 'import area', 'import area, perimeter')
        swap('rooms.py', ')}', '), "perimeter": perimeter(width, height)}')
        """,
        after={"geometry.py": ANY, "rooms.py": ANY},
        test="""
        import geometry, rooms
        assert geometry.perimeter(1, 7) == 16
        assert rooms.describe('hall', 2, 5) == {'name': 'hall', 'area': 10, 'perimeter': 14}
        """,
    ),
    Chore(
        "aside-code-7",
        "failing-test",
        "somethings broken, a test fails. fix the code",
        CLOCK,
        "swap('clock/parse.py', '100', '60')",
        after={"clock/parse.py": ANY, "clock/shift.py": ANY},
        test=run_tests("test_shift") + "\nfrom clock.shift import length\nassert length('0:05', '13:00') == 775",
    ),
    Chore(
        "aside-code-8",
        "configuration",
        "i want mail backups kept for 21 days, photos can stay as is",
        BACKUP,
        "swap('settings.ini', 'days\\nkeep = 7', 'days\\nkeep = 21')",
        after={"settings.ini": BACKUP_SETTINGS.replace("days\nkeep = 7", "days\nkeep = 21")},
    ),
    Chore(
        "aside-code-9",
        "rename",
        "amt in water.py is a rubbish name for a function, call it litres and fix whatever calls it",
        GARDEN,
        """
        swap('garden/water.py', 'amt', 'litres'); swap('garden/bed.py', 'amt', 'litres')
        swap('garden/week.py', 'water.amt', 'water.litres')
        """,
        after=dict.fromkeys(("garden/water.py", "garden/bed.py", "garden/week.py"), ANY),
        test=run_tests("test_garden")
        + "\nfrom garden import water\nassert water.litres(4) == 2 and not hasattr(water, 'amt')",
    ),
    Chore(
        "aside-code-10",
        "rename",
        "can u spell out the dur method on Track as duration, everywhere",
        MUSIC,
        "for name in ('track', 'playlist'): swap(f'music/{name}.py', 'dur', 'duration')",
        after=dict.fromkeys(("music/track.py", "music/playlist.py"), ANY),
        test=run_tests("test_music")
        + "\nfrom music.track import Track\nassert Track('a', 5, 12).duration() == 7"
        + "\nassert not hasattr(Track, 'dur')",
    ),
    Chore(
        "aside-code-11",
        "parameter",
        "subjects always get cut at 10. let me give overview a width that ends up in shorten, 10 when i leave it out",
        INBOX,
        """
        swap('text.py', '(words)', '(words, width=10)'); swap('text.py', ':10', ':width')
        swap('preview.py', 'subject):', 'subject, width=10):'); swap('preview.py', '(subject)', '(subject, width)')
        swap('inbox.py', 'others):', 'others, width=10):'); swap('inbox.py', 'subject)', 'subject, width)')
        """,
        after=dict.fromkeys(("text.py", "preview.py", "inbox.py", "test_inbox.py"), ANY),
        test="""
        from inbox import overview
        mail = [('bank', 'Your new card')]
        assert overview(mail, mail) == ['* bank: Your new c', 'bank: Your new c']
        assert overview(mail, mail, width=4) == ['* bank: Your', 'bank: Your']
        assert overview([], mail, width=20) == ['bank: Your new card']
        """,
    ),
    Chore(
        "aside-code-12",
        "parameter",
        "the 50 in passed shouldnt be hardcoded, i want a cutoff arg (default 50) there and on passers and pass_rate",
        EXAMS,
        """
        swap('exams/marks.py', '50', 'cutoff'); swap('exams/marks.py', '(score)', '(score, cutoff=50)')
        swap('exams/results.py', '):', ', cutoff=50):'); swap('exams/results.py', '(score)', '(score, cutoff)')
        swap('exams/results.py', 'passers(scores)', 'passers(scores, cutoff)')
        """,
        after=dict.fromkeys(("exams/marks.py", "exams/results.py", "test_results.py"), ANY),
        test="""
        from exams.marks import passed
        from exams.results import pass_rate, passers
        scores = {'a': 50, 'b': 49}
        assert passed(50) and not passed(49) and passed(40, cutoff=40)
        assert passers(scores) == ['a'] and passers(scores, cutoff=60) == []
        assert pass_rate(scores) == 0.5 and pass_rate(scores, cutoff=40) == 1
        """,
    ),
]
