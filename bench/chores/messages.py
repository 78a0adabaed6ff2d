"""Model-written and model-labelled messages, for scoring the Orchestrator and the focus alone.

A case is a message; the labels that are right for it, as "topic kind subject parts", where a slash offers several and
a dash takes any; and the files that have to be in focus. A case that says "same" goes on from the one before it.
"""

from typing import NamedTuple


class Folder(NamedTuple):
    files: dict[str, str]
    cases: list[tuple[str, str, str]]


HOUSEHOLD = Folder(
    {
        "card_statement.csv": "date,merchant,amount\n2025-01-03,Aldi,-31.2\n2025-01-28,Payroll,2100\n",
        "limits.csv": "category,per_month\nfood,300\n",
        "boiler_service.txt": "The boiler was fitted by Hale Heating in 2019. Its warranty runs for seven years.\n",
        "recipes.md": "# Soup\nTwo onions, one litre of stock.\n",
    },
    [
        ("hey there", "- chat - one", ""),
        ("what did i spend each month?", "new read table one", "card_statement.csv"),
        ("no way, dont count my wages, just money out", "same read table one", "card_statement.csv"),
        ("and only food? so aldi and lidl", "same read table one", "card_statement.csv"),
        ("which of those went over my food limit", "same read table one", "card_statement.csv limits.csv"),
        ("can i get that as a bar chart", "same - chart one", "card_statement.csv"),
        ("great thanks", "- chat - one", ""),
        ("who fitted the boiler?", "new read text one", "boiler_service.txt"),
        ("how long is its warranty", "same read text one", "boiler_service.txt"),
        ("how many onions for the soup", "new read text one", "recipes.md"),
        ("raise the food limit to 350", "new write table one", "limits.csv"),
        ("oops i meant 380", "same write table one", "limits.csv"),
        ("do you remember what i am called?", "- chat - one", ""),
        ("whats 18% of 240", "new read none one", ""),
        ("wie viel habe ich im Januar ausgegeben?", "new read table one", "card_statement.csv"),
        ("add a row for fuel, 120, to limits.csv and then tell me the total", "new write table many", "limits.csv"),
    ],
)
DOWNLOADS = Folder(
    dict.fromkeys(
        ("IMG_001.jpg", "IMG_002.jpg", "setup.exe", "contract_gym.txt", "contract_phone.txt", "old.csv", "song.mp3"),
        "name,fee\nAl,3\n",
    ),
    [
        ("is anything in here twice?", "new read files one", "./"),
        ("get rid of the extra ones", "same write files one", "./"),
        ("this folder is a mess, can you put things in folders by type", "new write files one", "./"),
        ("whats the biggest thing in here", "new read files one", "./"),
        ("rename the photos to holiday_1, holiday_2 and so on", "new write files one", "./"),
        ("summarise both contracts into a file", "new write text one", "contract_gym.txt contract_phone.txt"),
        ("can i cancel the gym early?", "new read text one", "contract_gym.txt"),
        ("copy old.csv to new.csv", "new write files/table one", "old.csv"),
        ("now sort it", "same write table/text/files one", ""),
        ("what is an exe file anyway", "- chat - one", ""),
        ("delete the installer and move the mp3 into music", "new write files -", "./"),
        ("how many pictures do i have", "new read files one", "./"),
    ],
)
SHOP = Folder(
    {
        "orders.csv": "id,customer,product,qty,price,date\n1,Ng,tea,2,3.5,2025-02-01\n",
        "stock.csv": "product,left,supplier\ntea,4,Leaf Co\n",
        "staff_handbook.md": "# Leave\nEveryone has 25 days of holiday a year.\n",
    },
    [
        ("Which customers ordered tea?", "new read table one", "orders.csv"),
        ("How many of them are there?", "same read table one", "orders.csv"),
        ("What about coffee?", "same read table one", "orders.csv"),
        ("Show all the suppliers.", "new read table one", "stock.csv"),
        ("Order them by how many products they supply.", "same read table one", "stock.csv"),
        ("put that in a spreadsheet", "same write table one", "stock.csv"),
        ("The supplier of tea has been changed to Brew Ltd.", "new write table one", "stock.csv"),
        ("Update the price and the qty of order 1 to 4 and 3.", "new write table one", "orders.csv"),
        ("we sold out of tea", "new write table one", "stock.csv"),
        ("Calculate the correlation between qty and price. Round to 2 places.", "new read table one", "orders.csv"),
        ("how much holiday do people get", "new read text one", "staff_handbook.md"),
        ("plot sales by month", "new - chart one", "orders.csv"),
        ("whats our best seller, and who buys most? also save the low stock to low.csv", "new - table many", ""),
        ("remove the duplicate orders", "new write table one", "orders.csv"),
        ("you are doing well", "- chat - one", ""),
        ("Find the name and the price of the dearest product.", "new read table one", "orders.csv"),
    ],
)
PROJECT = Folder(
    {
        "cart.py": "def total(items):\n    return sum(items)\n",
        "receipt.py": "from cart import total\n\n\ndef receipt(items):\n    return str(total(items))\n",
        "test_cart.py": "from cart import total\n",
        "settings.yaml": "debug: true\n",
    },
    [
        ("what does this project do", "new read text/code one", ""),
        ("add vat: a function for it in cart.py and have the receipt use it", "new write code -", "cart.py receipt.py"),
        ("it should be rounded too", "same write code one", "cart.py"),
        ("the tests are red", "new write code one", ""),
        ("call total subtotal instead", "new write code one", "cart.py"),
        ("turn debug off", "new write text/code one", "settings.yaml"),
        ("where is the receipt made?", "new read text/code one", "receipt.py"),
        ("explain what a decorator is", "- chat - one", ""),
        ("write fib.py with a function that gives the nth fibonacci number", "new write code one", ""),
        ("ok cool", "- chat - one", ""),
    ],
)
FOLDERS = (HOUSEHOLD, DOWNLOADS, SHOP, PROJECT)
