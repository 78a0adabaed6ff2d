"""Model-written and model-labelled questions, for scoring the check on a column that stands in for another.

Under each table, a question has "+" if the columns answer it, and "-" if they do not. None names every column it needs.
"""

STAND_IN_CASES = """\
overtime: Employee, Week, Hours
+ who did the most overtime overall
+ how long did Marek stay on in all
- what did the overtime cost us
- which department did the most

loans: member, title, taken_on, returned_on
+ who has borowed the most books?
+ which books are still out
+ what did Rosa read
- which author is the most popular
- how many different genres are there

bank: date, description, amount
+ how much did i spend each month?
+ what was my biggest purchase
+ wieviel habe ich verdient?
+ when did i last pay the gym
- what was my balance on 1 march
- how many cards do i use

cars: Id, MPG, Horsepower, Weight, Accelerate, Year
+ which is the heaviest car
+ what is the best fuel economy
+ how many were made before 1975
- How many cars have more than 4 cylinders?
- What is the average price of cars from 1974?
- what is the top speed

pets: PetID, PetType, pet_age
+ how old is the youngest dog
+ how many kinds of animal are there
- Find the weight of the youngest dog.
- what is the name of the oldest cat

singer: Singer_ID, Name, Birth_Year, Net_Worth_Millions
+ who is the richest singer
+ Who is the youngest?
- show the most common citizenship of singers
- how many albums were sold in all

country: Code, Name, Continent, Region, SurfaceArea, Population, HeadOfState
+ Which is the largest country in Asia?
+ How many people live in Europe?
+ Who leads Aruba?
- How many forms of government are there in Africa?
- How many languages are spoken in Asia?

results: Rank, Nation, Gold, Silver, Bronze, Total
+ which country won the most medals?
+ who came after Peru?
+ how many teams had no first places?
- how many athletes did Peru send?

runs: day, km, minutes
+ how far did i run in june
+ what was my longest run
+ quanto tempo ho corso in tutto?
- whats my average heart rate
- how many calories did i burn

stock: item, shelf, qty, price
+ what is everything worth
+ what are we nearly out of
+ whats the dearest thing we sell
- what is our total profit
- which supplier do we use most

episodes: id, Episode, Rating, Share, Viewers_m, Channel
+ which one was watched the most?
- What is the air date of "Pilot"?
- how long is the longest episode?

guests: name, side, rsvp, meal
+ who hasnt replied yet
+ how many are coming
+ how many vegetarians
- how many tables do we have
- which town do most come from"""
