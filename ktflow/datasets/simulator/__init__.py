"""The made-up platform behind `kt simulate`: its questions, when students practise them, and how they answer."""
