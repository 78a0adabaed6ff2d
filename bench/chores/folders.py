"""Fifty model-written requests to move, copy, rename or delete files, for scoring that part alone."""

import re

from chores.checks import GONE
from chores.chore import Chore

# A folder's files, then its cases. Each is a message, a verb, a pattern for the paths meant, and what they become.
CASES = r"""
IMG_001.JPG, IMG_002.JPG, IMG_003.png, clip.mov, notes.txt, old/IMG_900.JPG
put the photos that are lying loose here in a folder called pics | move | (IMG_00.*) | pics/\1
get the video out of the way, into videos | move | clip.mov | videos/clip.mov
swap IMG for rome in the names, not the ones in old | move | IMG(_00.*) | rome\1
bin everything in old | delete | old/.* |
make a backup of my notes as notes_copy.txt | copy | notes.txt | notes_copy.txt

bills/gas_2023_01.pdf, bills/gas_2024_02.pdf, bills/water_2023_05.pdf, bills/water_2024_06.pdf, readme.txt
split the bills by year, bills/2023 and so on | move | bills/(\w+_(\d{4})_.*) | bills/\2/\1
a folder inside bills for each supplier pls | move | bills/(([a-z]+)_.*) | bills/\2/\1
i dont need last years bills any more, the 2023 ones | delete | .*2023.* |
copy the water bills to a folder for the landlord, call it landlord | copy | bills/(water.*) | landlord/\1
use dashes instead of underscores in the bill names | move | (.*)_(.*)_(.*) | \1-\2-\3

essay.docx, essay.docx.tmp, uni/draft.tmp, uni/term1/lab.tmp, uni/term1/lab.pdf, uni/tmp notes.txt
clear out every .tmp file, also in the subfolders | delete | .*\.tmp |
move essay.docx into uni | move | essay.docx | uni/essay.docx
bring the lab pdf up to the top folder | move | uni/term1/lab.pdf | lab.pdf
the essay should be called final_essay.docx | move | essay.docx | final_essay.docx
borra solo los .tmp de la carpeta uni y sus subcarpetas | delete | uni/.*\.tmp |

My Song.mp3, Other Tune.mp3, Live Set.wav, cover art.png, playlist.m3u
no spaces in the file names, use underscores | move | (\w+) (.*) | \1_\2
all the audio goes in music/ | move | (.*\.(mp3|wav)) | music/\1
delete the wav, its huge | delete | .*wav |
stick 2024_ in front of the mp3 names | move | (.*mp3) | 2024_\1
copy the cover to folder.png | copy | cover art.png | folder.png

a.htm, index.html, blog/first.htm, blog/2024/second.htm, blog/style.css
every .htm should be .html, in blog as well | move | (.*)\.htm | \1.html
move the stylesheet to a new folder css | move | blog/style.css | css/style.css
remove all the htm files everywhere but keep the html one | delete | .*\.htm |
take the pages out of blog/2024 and put them straight in blog | move | blog/2024/(.*) | blog/\1
rename index.html to home.html | move | index.html | home.html

cv_old.pdf, cv_final.pdf, cv_final (1).pdf, setup.exe, tool.msi, photo.jpg, ticket.pdf
get rid of the installers | delete | .*\.(exe|msi) |
put all my cvs in a folder jobs | move | (cv.*) | jobs/\1
delete the cv with the (1) in it | delete | .*\(1\).* |
pdfs into docs, leave the rest | move | (.*pdf) | docs/\1
keep only cv_final.pdf of the cvs, delete the other two | delete | cv_old.pdf|cv_final \(1\).pdf |

scans/scan1.pdf, scans/scan2.pdf, scans/scan10.pdf, inbox/letter.pdf, inbox/memo.txt
call the scans tax1.pdf, tax2.pdf etc, same numbers | move | scans/scan(.*) | scans/tax\1
empty the inbox into archive | move | inbox/(.*) | archive/\1
copy all pdfs, wherever they are, into one folder called all | copy | \w+/(.*pdf) | all/\1
Verschiebe den Brief nach scans | move | inbox/letter.pdf | scans/letter.pdf
scan10 was a mistake, remove it | delete | .*scan10.* |

2024-03-01 beach.jpg, 2024-03-15 park.jpg, 2024-04-02 zoo.jpg, 2025-01-01 party.jpg, list.txt
sort the pictures into a folder for each month, like 2024-03 | move | ((\d+-\d+)-.*) | \2/\1
drop the dates from the picture names | move | [\d-]+ (.*) | \1
move the march ones to spring | move | (2024-03.*) | spring/\1
one folder per year for the photos | move | ((\d{4})-.*) | \2/\1
delete the party photo | delete | .*party.* |

anna_report.docx, anna_slides.pptx, ben_report.docx, chloe_report.docx, marks.xlsx
give each pupil a folder with their own work in it | move | (([a-z]+)_.*) | \2/\1
the reports go to to_mark | move | (.*report.*) | to_mark/\1
ben has left, delete his stuff | delete | ben.* |
anna is spelt ana, fix her file names | move | anna(.*) | ana\1
add _marked to the end of each report's name, before the .docx | move | (.*report).docx | \1_marked.docx

app.log, app.log.1, app.log.2, logs/db.log, settings.ini, Thumbs.db, img/Thumbs.db, img/logo.png
delete the rotated logs, the numbered ones | delete | app.log.\d |
those Thumbs.db things are everywhere, get rid | delete | .*Thumbs.db |
move the app logs in with the other logs | move | (app.*) | logs/\1
save a copy of the settings in a backup folder | copy | settings.ini | backup/settings.ini
supprime le logo | delete | img/logo.png |
"""


def chores_of(number: int, group: str) -> list[Chore]:
    listing, *cases = group.splitlines()
    files = {path: path.encode() for path in listing.split(", ")}
    chores = []
    for case in cases:
        say, verb, pattern, target = (part.strip() for part in f"{case} ".split(" | "))
        meant = [found for path in files if (found := re.fullmatch(pattern, path))]
        made = {found.expand(target): files[found[0]] for found in meant if target}
        gone = [found[0] for found in meant if verb != "copy"]
        reference = [f"os.remove({path!r})" for path in gone]
        for path, data in made.items():
            reference += [f"os.makedirs(Path({path!r}).parent, exist_ok=True)", f"Path({path!r}).write_bytes({data!r})"]
        name, after = f"folders-{number}{'abcde'[len(chores)]}", dict.fromkeys(gone, GONE) | made
        chores.append(Chore(name, verb, say, files, "\n".join(reference), after=after))
    return chores


CHORES = [chore for number, group in enumerate(CASES.strip().split("\n\n")) for chore in chores_of(number, group)]
