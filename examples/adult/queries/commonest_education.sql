select mode(education) as commonest_education
from adult;
