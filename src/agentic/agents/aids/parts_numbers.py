"""Parts of worked examples about dates, times and sums. example_parts.py explains the notation."""

NUMBERS_PARTS = r"""
working-days-later | report | {date} & \d+ (?:working|business|work) ?days & after|from|later|within
    # which date is 9 working days after 4 May 1990?
    days = [date(1990, 5, 4) + timedelta(days=n) for n in range(1, 999)]
    print([d for d in days if d.weekday() < 5][9 - 1])
weekdays-of-month | report | {count} & (?:mon|tues|wednes|thurs|fri|satur|sun)days & {month}
    # how many Tuesdays has May 1990?
    days = [date(1990, 1, 1) + timedelta(days=n) for n in range(366)]
    print(len([d for d in days if d.strftime("%A %B %Y") == "Tuesday May 1990"]))
weekdays-between | report | {count} & (?:mon|tues|wednes|thurs|fri|satur|sun)days & {date} & between|from
    # how many Tuesdays are there from 4 May 1990 to 1 June 1990, both included?
    start, end = date(1990, 5, 4), date(1990, 6, 1)
    days = [start + timedelta(days=n) for n in range((end - start).days + 1)]
    print(len([d for d in days if d.strftime("%A") == "Tuesday"]))
working-days | report | {date} & (?:working|business|work) ?days|weekdays & {count}
    # how many working days are there from 4 May 1990 to 1 June 1990, both included?
    start, end = date(1990, 5, 4), date(1990, 6, 1)
    days = [start + timedelta(days=n) for n in range((end - start).days + 1)]
    print(len([d for d in days if d.weekday() < 5]))
weekday-later | report | {date} & weekday|day of the week & \d+ (?:days|weeks)
    # which weekday is 9 days after 4 May 1990?
    print((date(1990, 5, 4) + timedelta(days=9)).strftime("%A %Y-%m-%d"))
weekday | report | {date} & weekday|day of (?:the )?week|what day (?:is|was|does|did|will)(?! \d+ (?:days|weeks))
    # which weekday was 4 May 1990?
    print(date(1990, 5, 4).strftime("%A"))
weeks-earlier | report | {date} & \d+ weeks (?:before|earlier|ago|prior)
    # the fair is on 4 May 1990. When is 9 weeks before it? | timedelta
    print(date(1990, 5, 4) - timedelta(weeks=9))
days-earlier | report | {date} & \d+ days (?:before|earlier|ago|prior)
    # which date is 9 days before 4 May 1990? | timedelta
    print(date(1990, 5, 4) - timedelta(days=9))
months-later | report | {date} & \d+ months? (?:after|from|later)|(?:add|plus|in) \d+ months?
    # which date is 9 months after 4 May 1990?
    year, month = divmod(1990 * 12 + 5 - 1 + 9, 12)
    last_day = calendar.monthrange(year, month + 1)[1]
    print(date(year, month + 1, min(4, last_day)))
days-between | report | {date} & (?:many|of) (?:\w+ )?(?:days|weeks|nights)|days (?:between|from|until|since)
    # days from 4 May 1990 to 1 June 1991?
    print((date(1991, 6, 1) - date(1990, 5, 4)).days)
age | report | {date} & how old|age
    # how old is someone born on 4 May 1990, on 1 March 2001?
    born, on = date(1990, 5, 4), date(2001, 3, 1)
    print(on.year - born.year - ((on.month, on.day) < (born.month, born.day)))
days-later | report | {date} & \d+.(?:days?|weeks?)
    # which date is 9 days after 4 May 1990? | timedelta
    print(date(1990, 5, 4) + timedelta(days=9))
clock-between | report | \d\d?:\d\d.*\d\d?:\d\d\w* & minutes|hours|how long
    # how many minutes is it from 9:05 to 17:20?
    start, end = 9 * 60 + 5, 17 * 60 + 20
    print((end - start) % (24 * 60))
clock-later | report | \d\d?:\d\d\w* & what time|when
    # what time is it 2 hours and 9 minutes after 17:20?
    print((datetime(1990, 5, 4, 17, 20) + timedelta(hours=2, minutes=9)).strftime("%H:%M"))
instalments | report | loan|mortgage & monthly (?:re)?payments?|per month
    # what is the monthly payment on 900 at 6% a year over 2 years?
    rate, months = 6 / 100 / 12, 2 * 12
    print(round(900 * rate / (1 - (1 + rate) ** -months), 2))
compounding | report | compound\w* & \d.*
    # what is 900 at 6% a year, compounded quarterly, after 2 years?
    per_year = 4
    print(round(900 * (1 + 6 / 100 / per_year) ** (per_year * 2), 2))
percent-change | report | percent\w*|% & from \W?\d[\d.,]*(?: \w+)? to \W?\d[\d.,]*
    # a price goes from 90 to 99. By what percentage does it change?
    old, new = 90, 99
    print(round((new - old) / old * 100, 2))
before-discount | report | \d+ ?(?:%|percent) & off|discount|reduc\w+ & (?:what|how much) .*(?:original\w*|before)
    # a jar costs 90 euros after 9% off. What did it cost before?
    print(round(90 / (1 - 9 / 100), 2))
before-tax | report | \d+ ?(?:%|percent) & incl\w*|with & (?:before|without|excluding|net of) (?:the )?(?:tax|vat)
    # a jar costs 90 euros with 9% tax. What does it cost without?
    print(round(90 / (1 + 9 / 100), 2))
percentages | report | \d+ ?(?:%|percent).*\d.*|\d.*\d ?(?:%|percent) & off|discount|tax|vat|tip
    # a 90 euro jar is 9% off, and 6% tax is added. What does it cost?
    price = 90 * (1 - 9 / 100)
    price = price * (1 + 6 / 100)
    print(round(price, 2))
word-problem | report | \d+[^\d.,].*\d.*|how (?:many|much|old|far)
    # Ann buys 2 crates of 14 jars at $3 a jar, and breaks 5. What are the rest worth?
    jars = 2 * 14
    jars_left = jars - 5
    worth = jars_left * 3
    print(worth)
"""
