"""These cases are model-written and only for reporting."""

from chores.folders import chores_of

# The format is that of folders.py, except that a line which ends in a comma goes on in the next.
CASES = r"""
Screenshot 2025-02-11 at 09.14.52.png, Screenshot 2025-03-02 at 21.40.07.png, family tree.png, Boarding Pass LIS.pdf,
Menu-Christmas.pdf, Unconfirmed 482913.crdownload, Zoom.dmg, WhatsApp Image 2025-01-19 at 18.03.11.jpeg
im sick of all these screenshots, can u just trash them | delete | Screenshot.* |
Could you pop my boarding pass in a new folder named Lisbon? Thanks! | move | (Boarding.*) | Lisbon/\1
that whatsapp pic is our dog, name it Biscuit.jpeg | move | WhatsApp.* | Biscuit.jpeg
theres a download that never finished, chuck it | delete | .*crdownload |
make a Keep folder and shove everything in it apart from zoom and the unconfirmed thing | move | ([SfBMW].*) | Keep/\1

Recipes/Lemon drizzle.docx, Recipes/Nan's apple crumble.docx, Recipes/Copy of Lemon drizzle.docx,
Recipes/Dinners/Chicken curry.pdf, Recipes/Dinners/Copy of Chicken curry.pdf, Recipes/Dinners/Lentil soup.docx,
Leek and potato soup.pdf, Shopping.xlsx
anything starting with "Copy of" is a dupe and can go | delete | .*/Copy of .* |
the leek soup shoud be with the other dinners | move | (Leek.*) | Recipes/Dinners/\1
can the Dinners folder be called Mains instead | move | Recipes/Dinners/(.*) | Recipes/Mains/\1
my sister wants the crumble recipe, put it in a new For Jo folder next to Recipes,
but I want mine left where it is | copy | Recipes/(Nan.*) | For Jo/\1
we're veggie now so delete the chicken recipes | delete | .*Chicken.* |

Payslip Jan.pdf, Payslip Feb.pdf, Payslip Mar.pdf, Tenancy agreement SIGNED.pdf, Tenancy agreement unsigned.pdf,
passport.jpeg, Car/MOT certificate.pdf, Car/Insurance Aviva.pdf, House/Insurance Aviva.pdf, House/Boiler manual.pdf
the bank wants my payslips and passport, can you put copies in a folder Mortgage | copy | (Pay.*|pass.*) | Mortgage/\1
sold the car!! wipe whats in its folder | delete | Car/.* |
the signed tenancy belongs under House | move | (.*SIGNED.*) | House/\1
Rename the house insurance one to Home cover.pdf please,
I keep mixing them up | move | House/Ins.* | House/Home cover.pdf
month first on the payslips please, so Jan Payslip.pdf and so on | move | Payslip (\w+).pdf | \1 Payslip.pdf

Wedding/DSC_4410.JPG, Wedding/DSC_4410.NEF, Wedding/DSC_4411.JPG, Wedding/DSC_4411.NEF, Wedding/DSC_4415.JPG,
Wedding/DSC_4420.JPG, Wedding/first dance.MP4, Cornwall/DSC_3972.JPG, Cornwall/DSC_3972.NEF, Cornwall/seals.mp4
i cant even open the NEF ones and they eat all my space. delet them all | delete | .*NEF |
4411 and 4420 are the best,
copy the jpgs of those to a new top level folder To Print | copy | .*/(.*44(11|20).JPG) | To Print/\1
gather both videos in a Films folder alongside Wedding and Cornwall | move | .*/(.*\.(MP4|mp4)) | Films/\1
oops 4415 was actually taken in cornwall, put it where it belongs | move | Wedding/(.*4415.*) | Cornwall/\1
duplicate the whole Cornwall folder as Cornwall spare before i start editing | copy | Cornwall/(.*) | Cornwall spare/\1

Facture EDF janvier.pdf, Facture EDF février.pdf, Facture Orange janvier.pdf, Sans titre.odt, Sans titre 2.odt,
Lettre à mamie.odt, Santé/Ordonnance Léa.pdf, Santé/Mutuelle.pdf
tu peux ranger les factures EDF dans un dossier Énergie stp | move | (Facture EDF.*) | Énergie/\1
vire-moi les deux trucs sans titre, ça sert à rien | delete | Sans titre.* |
the orange bill says janvier but its really mars,
change that word in its name | move | (.*Orange )janvier(.*) | \1mars\2
Léa's prescription has run out, you can throw it away | delete | .*Ordonnance.* |
I need a second one of the letter to mamie, call it Lettre à papi.odt | copy | Lettre.* | Lettre à papi.odt

Choir/Ave Verum - alto.pdf, Choir/Ave Verum - tenor.pdf, Choir/Jerusalem - alto.pdf, Choir/Jerusalem - tenor.pdf,
Minutes v1.docx, Minutes v2.docx, Minutes v3.docx, New Recording 7.m4a, New Recording 8.m4a,
Summer fete poster.pdf.pdf, New folder/Tea rota.xlsx
only need the highest version of the minutes, lose the earlier ones | delete | Minutes v[12].docx |
inside Choir can you seperate the music by voice, folders alto and tenor | move | Choir/(.* - (\w+).pdf) | Choir/\2/\1
why does the poster say pdf twice?? make it just once | move | (.*\.pdf)\.pdf | \1
Kun je de opnames Repetitie 7.m4a en Repetitie 8.m4a noemen? Zelfde nummers | move | New Recording (.*) | Repetitie \1
the tea rota ended up in "New folder" somehow, i want it in Choir | move | New folder/(.*) | Choir/\1
""".replace(",\n", ", ")

CHORES = [chore for number, group in enumerate(CASES.strip().split("\n\n"), 10) for chore in chores_of(number, group)]
